package launch_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/internal/bitset"
	"github.com/corral-nri/corral/internal/launch"
)

// Run takes over its process's signals and children, so each test gives it a process.
func TestMain(m *testing.M) {
	var processes []launch.Process
	if json.Unmarshal([]byte(os.Getenv(launch.Variable)), &processes) == nil {
		os.Exit(launch.Run(processes, os.Stdout))
	}
	os.Exit(m.Run())
}

func sh(script string) launch.Process { return launch.Process{Command: []string{"sh", "-c", script}} }

func optional(p launch.Process) launch.Process {
	p.Optional = true
	return p
}

// run returns the sorted lines of output, and the exit status. It sends stop once each process has said "ready".
func run(t *testing.T, stop os.Signal, processes ...launch.Process) string {
	t.Helper()
	list, _ := json.Marshal(processes)
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), launch.Variable+"="+string(list))
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for scanner, ready := bufio.NewScanner(out), 0; scanner.Scan(); {
		if scanner.Text() != "ready" {
			lines = append(lines, scanner.Text())
		} else if ready++; ready == len(processes) {
			_ = cmd.Process.Signal(stop) // the output shows whether it arrived
		}
	}
	_ = cmd.Wait() // its status is part of the result
	slices.Sort(lines)
	return strings.Join(append(lines, fmt.Sprint("exit ", cmd.ProcessState.ExitCode())), "; ")
}

func TestLives(t *testing.T) {
	const idle = "while :; do sleep 0.02; done"
	stopsOn := func(signal, name string, status int) launch.Process {
		return sh(fmt.Sprintf("trap 'echo %[1]s; exit %[2]d' %[3]s; touch %[1]s; echo ready; %[4]s", name, status, signal, idle))
	}
	for name, c := range map[string]struct {
		stop      os.Signal
		processes []launch.Process
		want      string
	}{
		"the main one's exit ends the others": {nil, []launch.Process{stopsOn("TERM", "a", 1), sh("until [ -e a ]; do sleep 0.02; done; exit 3")}, "a; exit 3"},
		"another's failure ends the main one": {nil, []launch.Process{sh("until [ -e b ]; do sleep 0.02; done; exit 4"), stopsOn("TERM", "b", 0)}, "b; exit 4"},
		"another's success does not":          {nil, []launch.Process{sh("touch a"), sh("until [ -e a ]; do sleep 0.02; done; sleep 0.1; echo b")}, "b; exit 0"},
		"nor an optional one's failure":       {nil, []launch.Process{optional(sh("touch a; exit 9")), sh("until [ -e a ]; do sleep 0.02; done; sleep 0.1; echo b")}, "b; exit 0"},
		"a stop reaches all":                  {syscall.SIGTERM, []launch.Process{stopsOn("TERM", "a", 1), stopsOn("TERM", "b", 0)}, "a; b; exit 0"},
		"so does any other signal":            {syscall.SIGUSR1, []launch.Process{stopsOn("USR1", "a", 5)}, "a; exit 5"},
		"death by a signal":                   {nil, []launch.Process{sh("kill -9 $$")}, "exit 137"},
		"orphans are reaped":                  {nil, []launch.Process{sh(`(sleep 0.05 & echo $! >pid); while [ -e /proc/$(cat pid) ]; do sleep 0.02; done; echo reaped`)}, "reaped; exit 0"},
		"nothing starts if a program is missing": {
			nil, []launch.Process{sh("echo started"), {Command: []string{"no-such-program"}}},
			`corral-start: exec: "no-such-program": executable file not found in $PATH; exit 127`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := run(t, c.stop, c.processes...); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestEachProcessStartsOnItsCPUs(t *testing.T) {
	var mask unix.CPUSet
	if err := unix.SchedGetaffinity(0, &mask); err != nil || mask.Count() < 2 {
		t.Skip("this needs two CPUs")
	}
	var all bitset.Set
	for cpu := range 1024 {
		if mask.IsSet(cpu) {
			all = all.Or(bitset.Of(cpu))
		}
	}
	const report = "echo %s $(grep Cpus_allowed_list /proc/$$/status | cut -f2); "
	pinned, rest := sh(fmt.Sprintf(report, "pinned")+"touch a"), sh(fmt.Sprintf(report, "rest")+"until [ -e a ]; do sleep 0.02; done")
	pinned.CPUs = bitset.Of(all.First())
	if got, want := run(t, nil, pinned, rest), fmt.Sprintf("pinned %v; rest %v; exit 0", pinned.CPUs, all.Minus(pinned.CPUs)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := run(t, nil, launch.Process{Command: []string{"true"}, CPUs: bitset.Of(bitset.Limit - 1)}); !strings.Contains(got, "none of its CPUs") {
		t.Errorf("on a CPU that is not there: %q", got)
	}
}
