package noise

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// CPUCounters is one reading of the counters of the watched CPUs.
type CPUCounters struct {
	At         time.Time
	Times      CPUTimes
	Runs       *uint64 // nil without /proc/schedstat
	Interrupts Table
	Softirqs   Table
}

// CPUTimes is from /proc/stat.
type CPUTimes struct {
	Online bitset.Set // the CPUs that the sums are of
	Idle   time.Duration
	Stolen time.Duration
}

// ParseCPUTimes adds up the lines of some CPUs in /proc/stat.
func ParseCPUTimes(text string, cpus bitset.Set) (CPUTimes, error) {
	const idle, iowait, steal = 3, 4, 7
	lines, err := cpuLines(text, cpus, steal+1)
	var times CPUTimes
	for cpu, values := range lines {
		times.Online = times.Online.Or(bitset.Of(cpu))
		times.Idle += time.Duration(values[idle]+values[iowait]) * clockTick
		times.Stolen += time.Duration(values[steal]) * clockTick
	}
	return times, err
}

// ParseCPURuns adds up how often some CPUs have taken a thread, from /proc/schedstat.
// Its times are of no use here, since they stand still while one thread keeps the CPU.
func ParseCPURuns(text string, cpus bitset.Set) (runs uint64, err error) {
	const timeslices = 8
	lines, err := cpuLines(text, cpus, timeslices+1)
	for _, values := range lines {
		runs += values[timeslices]
	}
	return runs, err
}

// cpuLines returns the numbers in the lines "cpuN …" of some CPUs.
func cpuLines(text string, cpus bitset.Set, atLeast int) (map[int][]uint64, error) {
	lines := map[int][]uint64{}
	for line := range strings.Lines(text) {
		label, rest, _ := strings.Cut(line, " ")
		cpu, isCPU := cpuNumber(label, "cpu")
		if !isCPU || !cpus.Has(cpu) {
			continue
		}
		values, err := parseNumbers(strings.Fields(rest))
		if err != nil || len(values) < atLeast {
			return nil, errFormat
		}
		lines[cpu] = values
	}
	return lines, nil
}

func cpuNumber(label, prefix string) (cpu int, ok bool) {
	digits, found := strings.CutPrefix(label, prefix)
	n, err := strconv.ParseUint(digits, 10, 16)
	return int(n), found && err == nil
}

// Table is /proc/interrupts or /proc/softirqs, by the first word of each row.
type Table map[string]Row

// Row is one interrupt's.
type Row struct {
	Name   string
	Counts map[int]uint32 // by CPU
}

// ParseTable reads the columns of some CPUs. The heading says which they are, since offline CPUs may have none.
func ParseTable(text string, cpus bitset.Set) (Table, error) {
	heading, body, _ := strings.Cut(text, "\n")
	var columns []int
	for label := range strings.FieldsSeq(heading) {
		cpu, isCPU := cpuNumber(label, "CPU")
		if !isCPU {
			return nil, errFormat
		}
		columns = append(columns, cpu)
	}
	table := Table{}
	for line := range strings.Lines(body) {
		id, rest, _ := strings.Cut(line, ":")
		fields := strings.Fields(rest)
		counts, err := parseNumbers(fields[:min(len(fields), len(columns))])
		if err != nil || len(counts) < len(columns) {
			continue // such as ERR, which is for the whole machine
		}
		row := Row{Name: strings.Join(fields[len(columns):], " "), Counts: map[int]uint32{}}
		for column, cpu := range columns {
			if cpus.Has(cpu) {
				row.Counts[cpu] = uint32(counts[column])
			}
		}
		table[strings.TrimSpace(id)] = row
	}
	return table, nil
}

// since returns the rows that have risen on some CPUs, the most frequent first.
func (t Table) since(earlier Table, cpus bitset.Set) []Interrupt {
	risen := []Interrupt{}
	for id, row := range t {
		interrupt := Interrupt{ID: id, Name: row.Name}
		for cpu, count := range row.Counts {
			if n := rise(earlier[id].Counts[cpu], count); n > 0 && cpus.Has(cpu) {
				interrupt.Count += uint64(n)
				interrupt.CPUs = interrupt.CPUs.Or(bitset.Of(cpu))
			}
		}
		if interrupt.Count > 0 {
			risen = append(risen, interrupt)
		}
	}
	slices.SortFunc(risen, func(a, b Interrupt) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.ID, b.ID))
	})
	return risen
}

// rise allows for a counter that wraps, and for one that starts anew because another driver has taken the interrupt.
func rise(before, after uint32) uint32 {
	if int32(after-before) < 0 {
		return after
	}
	return after - before
}

// isTick reports whether an interrupt is the CPU's own timer: on x86 and POWER, on Arm, or on RISC-V.
func (i Interrupt) isTick() bool {
	return i.ID == "LOC" || strings.HasSuffix(i.Name, " arch_timer") || strings.HasSuffix(i.Name, " riscv-timer")
}
