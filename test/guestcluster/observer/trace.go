package observer

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	tracefs = "/sys/kernel/tracing"
	// instance has a buffer and settings of its own, which end with it.
	instance = tracefs + "/instances/observer"
)

var tracedEvents = []string{
	"sched/sched_switch", "irq/irq_handler_entry", "irq_vectors/local_timer_entry",
	"irq/softirq_raise", "irq/softirq_entry", "irq/softirq_exit",
}

// StartTrace has the kernel record what runs on some of the first 32 CPUs, until StopTrace.
func StartTrace(cpus []int) error {
	var mask uint64
	for _, cpu := range cpus {
		mask |= 1 << cpu
	}
	if err := os.Mkdir(instance, 0o700); err != nil {
		return err
	}
	errs := []error{
		setTracer("tracing_on", "0"),
		setTracer("tracing_cpumask", strconv.FormatUint(mask, 16)),
		setTracer("buffer_size_kb", "8192"),
	}
	for _, event := range tracedEvents {
		errs = append(errs, setTracer("events/"+event+"/enable", "1"))
	}
	return errors.Join(append(errs, setTracer("tracing_on", "1"))...)
}

// StopTrace returns what has run since StartTrace, beside the threads of a cgroup folder.
func StopTrace(cgroup string) (intrusions Intrusions, err error) {
	defer func() { err = errors.Join(err, os.Remove(instance)) }()
	if err := setTracer("tracing_on", "0"); err != nil {
		return Intrusions{}, err
	}
	trace, traceErr := os.ReadFile(filepath.Join(instance, "trace"))
	own, ownErr := os.ReadFile(filepath.Join(cgroup, "cgroup.threads"))
	kernel, kernelErr := kernelThreads()
	if err := errors.Join(traceErr, ownErr, kernelErr); err != nil {
		return Intrusions{}, err
	}
	return countIntrusions(string(trace), threads{own: strings.Fields(string(own)), kernel: kernel})
}

func setTracer(file, value string) error {
	return os.WriteFile(filepath.Join(instance, file), []byte(value), 0)
}

// kernelThreads returns the IDs of kthreadd and its children.
func kernelThreads() ([]string, error) {
	const kthreadd = "2"
	children, err := os.ReadFile(fmt.Sprintf("/proc/%[1]s/task/%[1]s/children", kthreadd))
	return append(strings.Fields(string(children)), kthreadd), err
}
