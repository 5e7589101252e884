package nri

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/cpuset"
)

// ruledName is the container that some pool files make exclusive by a rule.
const ruledName = "ruled"

// A demand is a made-up container.
type demand struct {
	Want
	name       string
	annotation string // the value of its corral.nri.io/container key; empty for none
	pool       string // the exclusive pool that the annotation names
	fixedCount bool   // the annotation gives its size, and its request does not
	env        map[string]string
	memory     int64 // its limit in bytes; 0 for none
}

// cpu returns the request, and the limit if there is one.
func (w Want) cpu() Resources {
	if w.Limited {
		return CPU(w.MilliCPU, w.MilliCPU)
	}
	return CPU(w.MilliCPU, 0)
}

// count is mostly small, and now and then up to half of the machine.
func (l *life) count() int {
	return 1 + l.IntN(max(2, l.r.Machine.Online.Size()/oneOf(l, 2, 6, 16, 16)))
}

func (l *life) milliCPU() int64 { return oneOf[int64](l, 10, 100, 250, 1000, 1500) }

func (l *life) newDemand(name string) demand {
	d := demand{name: name}
	d.Limited = !l.oneIn(3)
	d.memory = oneOf[int64](l, 0, 1<<30)
	if l.IntN(5) < 2 {
		d.annotation = oneOf(l, "", "", "web")
		d.Pool = cmp.Or(d.annotation, "shared")
		d.MilliCPU = l.milliCPU()
		return d
	}
	d.Exclusive = l.count()
	d.MilliCPU = 1000 * int64(d.Exclusive)
	if name == "c0" && !l.down && l.oneIn(6) {
		d.name = ruledName
		d.MustPay = true
		return d
	}
	d.pool = oneOf(l, "exclusive", "exclusive", "exclusive", "held", "rt")
	d.MustPay = d.pool == "exclusive"
	options := append([]string{"pool: " + d.pool}, l.newOptions(d.Exclusive)...)
	for _, option := range options {
		key, value, _ := strings.Cut(option, ": ")
		switch key {
		case "shared":
			d.Pool = value
		case "cpus":
			d.fixedCount = true
			d.MilliCPU += oneOf[int64](l, 0, 500, 1000)
		}
	}
	d.SharesCores = slices.Contains(options, "smt: any")
	d.OwnsCaches = slices.Contains(options, "l3: exclusive")
	d.annotation = "{" + strings.Join(options, ", ") + "}"
	d.Aligned = d.annotation == "{pool: exclusive}"
	return d
}

// newOptions draws the options of an annotation that asks for count CPUs.
func (l *life) newOptions(count int) []string {
	if l.oneIn(8) {
		return []string{"l3: exclusive"} // the one option that can keep more cores than are paid for
	}
	if !l.oneIn(2) {
		return nil
	}
	var options []string
	for _, choices := range [][]string{
		{"numa: single", "numa: spread"},
		{"l3: spread", "l3: exclusive"},
		{"smt: any", "smt: one-per-core"},
		{"memory: local", "memory: any"},
		{"shared: shared", "shared: web"},
		{fmt.Sprint("cpus: ", count)},
	} {
		if l.oneIn(4) {
			options = append(options, oneOf(l, choices...))
		}
	}
	return options
}

type poolFile struct {
	text   string
	marker string // a pool that no other file has, to tell when this one is in force
}

// newPoolFile makes pools come, go and move.
func (l *life) newPoolFile() poolFile {
	l.reloads++
	marker := fmt.Sprint("file-", l.reloads)
	webSize, cores := l.newPoolSize(l.spareCores())
	text := "pools:\n"
	text += "  " + marker + ": {type: shared}\n"
	text += "  web: {type: shared" + webSize + "}\n"
	text += "  held: {type: exclusive, hold: pod, allowUnrequested: true}\n"
	if !l.ClaimPool.IsEmpty() {
		text += fmt.Sprintf("  claims: {type: exclusive, cpus: %q, dra: true, groupBy: %s}\n", l.ClaimPool, l.groupBy)
	}
	if !l.oneIn(4) {
		isolated := !l.r.Machine.Isolated.IsEmpty() && l.oneIn(2)
		size, _ := l.newPoolSize(cores)
		if isolated {
			size = ", cpus: isolated"
		}
		text += "  rt: {type: exclusive, allowUnrequested: true" + size + "}\n"
	}
	if l.oneIn(2) {
		text += "rules:\n  - {match: {container: " + ruledName + "}, use: exclusive}\n"
	}
	return poolFile{text: text, marker: marker}
}

// spareCores returns the cores that a pool may take, shuffled:
// not the isolated ones, nor those for claims, nor the first, which is reserved.
func (l *life) spareCores() []cpuset.CPUSet {
	var cores []cpuset.CPUSet
	for _, core := range l.r.Machine.Cores {
		if core.Intersection(l.r.Machine.Isolated.Union(l.ClaimPool)).IsEmpty() {
			cores = append(cores, core)
		}
	}
	cores = cores[1:]
	l.Shuffle(len(cores), func(i, j int) { cores[i], cores[j] = cores[j], cores[i] })
	return cores
}

// newPoolSize draws the setting that sizes a pool, if any, and returns the cores that it leaves.
func (l *life) newPoolSize(cores []cpuset.CPUSet) (setting string, left []cpuset.CPUSet) {
	count := len(cores) / oneOf(l, 4, 8)
	if count == 0 {
		return "", cores
	}
	cpus := cpuset.New().Union(cores[:count]...)
	setting = oneOf(l, "", fmt.Sprintf(", cpus: %q", cpus), fmt.Sprint(", count: ", cpus.Size()))
	return setting, cores[count:]
}
