package counters

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/noise"
)

// A scanner takes samples of the threads. Most sleep, and those cost it one file each.
type scanner struct {
	proc     string
	tickless bitset.Set
	last     map[int]*noise.Thread // nil before the first sample
}

func (s *scanner) sample() (noise.Sample, error) {
	began := time.Now()
	uptime, err := readUptime(s.proc)
	if err != nil {
		return noise.Sample{}, err
	}
	threads := make(map[int]*noise.Thread, len(s.last))
	for _, pid := range listIDs(s.proc) {
		for _, tid := range listIDs(fmt.Sprintf("%s/%d/task", s.proc, pid)) {
			// An error means that the thread has ended, or is hidden.
			if thread, err := s.readThread(pid, tid); err == nil {
				threads[tid] = thread
			}
		}
	}
	s.last = threads
	return noise.Sample{Uptime: uptime, Took: time.Since(began), Threads: threads}, nil
}

func readUptime(proc string) (time.Duration, error) {
	text, err := kfile.Read(proc + "/uptime")
	if err != nil {
		return 0, err
	}
	seconds, _, _ := strings.Cut(text, " ")
	return time.ParseDuration(seconds + "s")
}

// listIDs is empty for a process that has ended.
func listIDs(dir string) (ids []int) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s *scanner) readThread(pid, tid int) (*noise.Thread, error) {
	dir := fmt.Sprintf("%s/%d/task/%d/", s.proc, pid, tid)
	last := s.last[tid]
	if last != nil && !last.Runnable {
		work, err := parseFile(dir+"schedstat", noise.ParseWork)
		if err != nil || work == last.Work {
			return last, err
		}
	}
	thread := &noise.Thread{PID: pid}
	var errs [3]error
	thread.Allowed, errs[0] = parseFile(dir+"status", noise.ParseAllowed)
	thread.Stat, errs[1] = parseFile(s.statFile(dir, tid, thread.Allowed), noise.ParseStat)
	thread.Work, errs[2] = parseFile(dir+"schedstat", noise.ParseWork)
	sched, _ := kfile.Read(dir + "sched") // it needs CONFIG_SCHED_DEBUG
	thread.Moves = noise.ParseMoves(sched)
	err := errors.Join(errs[:]...)
	if err != nil || s.last == nil {
		return thread, err
	}
	return thread, s.identify(thread, last, dir)
}

// statFile avoids task/TID/stat for a thread that may be on a tickless CPU, since the kernel locks that CPU's run
// queue to bring the thread's time up to date. The unlisted /proc/TID/stat takes no such lock, and has the same
// fields but for sums over the process. Those sums make it slow for a process with many threads.
func (s *scanner) statFile(dir string, tid int, allowed bitset.Set) string {
	if allowed.Intersects(s.tickless) {
		return fmt.Sprintf("%s/%d/stat", s.proc, tid)
	}
	return dir + "stat"
}

// identify reads a thread's cgroups only once for each name that it has, since starts of containers need the same lock.
func (s *scanner) identify(thread, last *noise.Thread, dir string) (err error) {
	if last != nil && last.Cgroups != "" && last.Name == thread.Name && last.Started == thread.Started {
		thread.Process = last.Process
		thread.Cgroups = last.Cgroups
		return nil
	}
	thread.Process, err = kfile.Read(fmt.Sprintf("%s/%d/comm", s.proc, thread.PID))
	if err != nil {
		return err
	}
	thread.Cgroups, err = kfile.Read(dir + "cgroup")
	return err
}

func parseFile[T any](path string, parse func(string) (T, error)) (value T, err error) {
	text, err := kfile.Read(path)
	if err != nil {
		return value, err
	}
	return parse(text)
}
