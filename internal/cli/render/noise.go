package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/corral-nri/corral/internal/noise"
)

// Noise tells what else ran on a pod's CPUs, and what removes it.
func Noise(w io.Writer, r noise.Report, style Style) error {
	p := &page{Style: style}
	p.section(bold.on(r.Namespace+"/"+r.Pod), nil, watchFields(r))
	advice := remediesOf(r)

	var threads []row
	for _, t := range r.Threads {
		threads = append(threads, intruderRow(t, advice))
	}
	if len(threads) == 0 {
		p.addText(plain.on("No other thread was seen on these CPUs."))
	}
	p.shortSection(bold.on("Other threads"), []string{"THREAD", "TID", "OF", "CPUS", "RUNS", "TIME", "REMEDY"}, threads)
	if slices.ContainsFunc(shown(r.Threads), hasMoved) {
		p.addText(faint.on("A figure with ? is from samples in which the thread moved, so it may have run elsewhere."))
	}

	addInterrupts := func(title string, interrupts ...noise.Interrupt) {
		var rows []row
		for _, interrupt := range interrupts {
			rows = append(rows, interruptRow(interrupt, r.Duration, advice))
		}
		p.shortSection(bold.on(title), []string{"ID", "NAME", "CPUS", "COUNT", "PER SECOND", "REMEDY"}, rows)
	}
	if r.Tick == nil {
		p.addText(plain.on("No tick was seen on these CPUs."))
	} else {
		addInterrupts("Tick", *r.Tick)
	}
	addInterrupts("Interrupts", r.Interrupts...)
	addInterrupts("Softirqs", r.Softirqs...)

	p.section(bold.on("Remedies"), nil, advice.rows())
	p.section(yellow.on("Limits"), nil, bullets(r.Limits))
	return p.writeTo(w)
}

// shown returns the items that a short section has room for.
func shown[T any](items []T) []T { return items[:min(len(items), listLimit)] }

func watchFields(r noise.Report) []row {
	kind := "shared"
	if r.Pinned {
		kind = "exclusive"
	}
	rows := addField(nil, "Containers", strings.Join(r.Containers, ", "))
	rows = addField(rows, "CPUs", cpuList(r.CPUs)+", "+kind)
	rows = addField(rows, "Kept idle", cpuList(r.Idle))
	rows = addField(rows, "Watched", fmt.Sprintf("for %s, in %s", timeSpan(r.Duration), count(r.Samples, "sample")))
	rows = addField(rows, "The pod", fmt.Sprintf("ran %s, and waited %s", timeSpan(r.Time.Pod), timeSpan(r.PodWaited)))
	rows = addField(rows, "Other threads", "ran "+timeSpan(r.Time.Others))
	if r.Time.Total == 0 {
		return rows
	}
	rows = addField(rows, "Idle", timeSpan(r.Time.Idle))
	rows = addField(rows, "Stolen", timeSpan(r.Time.Stolen))
	unattributed := fmt.Sprintf("%s ± %s", timeSpan(r.Time.Unattributed), timeSpan(r.Time.Margin))
	if r.UnattributedRuns != nil {
		unattributed += ", and " + count(int(*r.UnattributedRuns), "run")
	}
	return addField(rows, "Unattributed", unattributed)
}

func hasMoved(t noise.Intruder) bool { return t.MaybeRuns > 0 || t.MaybeRan > 0 }

func intruderRow(t noise.Intruder, advice remedies) row {
	runs := strconv.FormatUint(t.Runs, 10)
	ran := timeSpan(t.Ran)
	if hasMoved(t) {
		runs += fmt.Sprintf(" +%d?", t.MaybeRuns)
		ran += " +" + timeSpan(t.MaybeRan) + "?"
	}
	return row{
		plain.on(cmp.Or(strings.TrimSpace(t.Name), `""`)), plain.on(strconv.Itoa(t.TID)), plain.on(belongsTo(t)),
		plain.on(t.CPUs.String()), plain.on(runs), plain.on(ran), advice.label(t.Remedy),
	}
}

func belongsTo(t noise.Intruder) string {
	if t.Kind != noise.User {
		return "kernel"
	}
	process := "" // a main thread names its process already
	if t.TID != t.PID {
		process = fmt.Sprintf("%s[%d]", t.Process, t.PID)
	}
	return join(" in ", process, join("/", t.Owner.Namespace, t.Owner.Pod, t.Owner.Container, t.Owner.Unit))
}

func interruptRow(i noise.Interrupt, watched time.Duration, advice remedies) row {
	return row{
		plain.on(i.ID), plain.on(i.Name), plain.on(i.CPUs.String()), plain.on(strconv.FormatUint(i.Count, 10)),
		plain.on(fmt.Sprintf("%.1f", float64(i.Count)/watched.Seconds())), advice.label(i.Remedy),
	}
}

func remedyName(r noise.Remedy) string {
	name := cmp.Or(r.Key, r.Boot)
	switch {
	case name == "":
		return "none"
	case r.AlreadySet:
		return name + " is set"
	case r.Boot != "":
		return "boot " + name
	default:
		return name
	}
}

func isLeftToDo(r noise.Remedy) bool { return !r.AlreadySet && r.Key+r.Boot != "" }

// remedies has each one once, in the order of their first mention.
type remedies []noise.Remedy

func remediesOf(report noise.Report) (r remedies) {
	for _, t := range shown(report.Threads) {
		r.add(t.Remedy)
	}
	if report.Tick != nil {
		r.add(report.Tick.Remedy)
	}
	for _, interrupt := range slices.Concat(shown(report.Interrupts), shown(report.Softirqs)) {
		r.add(interrupt.Remedy)
	}
	return r
}

// label numbers the remedies that share a name, so that each row leads to its own note.
func (r remedies) label(remedy noise.Remedy) span {
	name := remedyName(remedy)
	namesakes := slices.DeleteFunc(slices.Clone(r), func(other noise.Remedy) bool { return remedyName(other) != name })
	if len(namesakes) > 1 {
		name += fmt.Sprintf(" (%d)", slices.Index(namesakes, remedy)+1)
	}
	switch {
	case !isLeftToDo(remedy):
		return faint.on(name)
	case remedy.Boot != "":
		return cyan.on(name)
	default:
		return green.on(name)
	}
}

func (r *remedies) add(remedy noise.Remedy) {
	if !slices.Contains(*r, remedy) {
		*r = append(*r, remedy)
	}
}

// rows begins with what is left to do.
func (r remedies) rows() []row {
	var open, closed []row
	for _, remedy := range r {
		cells := row{r.label(remedy), plain.on(remedy.Note)}
		if isLeftToDo(remedy) {
			open = append(open, cells)
		} else {
			closed = append(closed, cells)
		}
	}
	return append(open, closed...)
}

// timeSpan keeps three digits.
func timeSpan(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}
