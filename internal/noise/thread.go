package noise

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// clockTick is USER_HZ, the unit of the times in the files named stat.
const clockTick = 10 * time.Millisecond

// The flags of a task, from the kernel's sched.h.
const (
	flagWorkqueueWorker = 0x00000020
	flagKernelThread    = 0x00200000
	flagNoSetAffinity   = 0x04000000
)

var errFormat = errors.New("not in the kernel's format")

// Thread is one reading of a thread's files.
type Thread struct {
	Stat
	Work
	PID     int
	Allowed bitset.Set
	Moves   *uint64 // between CPUs; nil if the kernel does not say
	// These are known only once the thread has been seen to run.
	Process string
	Cgroups string // the text of its file cgroup
}

// Stat is from a thread's file stat.
type Stat struct {
	Name     string
	Runnable bool
	Flags    uint64
	Started  time.Duration // after boot
	CPU      int           // where it is, or last was
}

// ParseStat reads a thread's file stat.
func ParseStat(text string) (Stat, error) {
	// A thread chooses its name, which may have brackets, spaces and newlines.
	open := strings.IndexByte(text, '(')
	end := strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[end+1:])
	const state, flags, started, processor = 0, 6, 19, 36 // counted from the name
	if open < 0 || end < open || len(fields) <= processor {
		return Stat{}, errFormat
	}
	values, err := parseNumbers([]string{fields[flags], fields[started], fields[processor]})
	if err != nil {
		return Stat{}, err
	}
	return Stat{
		Name:     text[open+1 : end],
		Runnable: fields[state] == "R",
		Flags:    values[0],
		Started:  time.Duration(values[1]) * clockTick,
		CPU:      int(values[2]),
	}, nil
}

// Work is from a thread's file schedstat.
type Work struct {
	Ran    time.Duration
	Waited time.Duration // for a CPU
	Runs   uint64        // the times that it was put on one
}

// ParseWork reads a thread's file schedstat.
func ParseWork(text string) (Work, error) {
	values, err := parseNumbers(strings.Fields(text))
	if err != nil || len(values) < 3 {
		return Work{}, errFormat
	}
	return Work{Ran: time.Duration(values[0]), Waited: time.Duration(values[1]), Runs: values[2]}, nil
}

func (w Work) since(earlier Work) Work {
	return Work{Ran: w.Ran - earlier.Ran, Waited: w.Waited - earlier.Waited, Runs: w.Runs - earlier.Runs}
}

// ParseAllowed reads the affinity in a thread's file status.
func ParseAllowed(text string) (bitset.Set, error) {
	list, found := lastValue(text, "Cpus_allowed_list")
	if !found {
		return bitset.Set{}, errFormat
	}
	return bitset.Parse(list)
}

// ParseMoves reads the number of migrations in a thread's file sched, or returns nil.
func ParseMoves(text string) *uint64 {
	number, _ := lastValue(text, "se.nr_migrations")
	moves, err := strconv.ParseUint(number, 10, 64)
	if err != nil {
		return nil
	}
	return &moves
}

// lastValue finds a line "KEY: VALUE". It takes the last, since these files begin with the thread's name.
func lastValue(text, key string) (value string, found bool) {
	at := strings.LastIndex(text, "\n"+key)
	if at < 0 {
		return "", false
	}
	line, _, _ := strings.Cut(text[at+1:], "\n")
	_, value, found = strings.Cut(line, ":")
	return strings.TrimSpace(value), found
}

func parseNumbers(fields []string) ([]uint64, error) {
	numbers := make([]uint64, len(fields))
	for i, field := range fields {
		n, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return nil, errFormat
		}
		numbers[i] = n
	}
	return numbers, nil
}

// Kind tells threads apart by what can move them.
type Kind string

// The kinds.
const (
	User      Kind = "user"
	Kernel    Kind = "kernel"    // one that may run anywhere, such as kswapd
	Workqueue Kind = "workqueue" // a worker of the unbound workqueues
	IRQ       Kind = "irq"       // the thread of an interrupt
	PerCPU    Kind = "per-cpu"
)

var boundWorker = regexp.MustCompile(`^kworker/\d`)

// kind trusts the name only of a kernel thread, since a program can take any.
func (t *Thread) kind() Kind {
	switch {
	case t.Flags&flagKernelThread == 0:
		return User
	case t.Flags&flagWorkqueueWorker != 0 && !boundWorker.MatchString(t.Name):
		return Workqueue
	case strings.HasPrefix(t.Name, "irq/"):
		return IRQ
	case t.Flags&flagNoSetAffinity != 0 && t.Allowed.Len() == 1:
		return PerCPU
	default:
		return Kernel
	}
}
