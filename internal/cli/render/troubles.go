package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/status"
)

func addTroubles(p *page, r *status.Report) {
	var waiting []row
	warnings := bullets(slices.Concat(r.Config.Warnings, r.Warnings))
	if r.Mode != status.Plan { // which has them among its warnings
		warnings = append(warnings, overfilledPools(r.Pools)...)
	}
	for _, c := range r.Containers {
		if c.Waiting != "" {
			waiting = append(waiting, bullet(c.FullName().String()+": "+c.Waiting))
		}
	}
	warnings = append(warnings, groupedWarnings(r.Containers, r.Warnings)...)
	p.shortSection(yellow.on("Waiting"), nil, waiting)
	p.shortSection(yellow.on("A restart would refuse"), nil, restartRefusals(r.Containers))
	if r.Mode == status.Plan {
		p.section(yellow.on("Warnings"), nil, warnings)
		p.section(red.on("Refused"), nil, groupedRefusals(r.Refusals))
	} else {
		p.shortSection(yellow.on("Warnings"), nil, warnings)
		p.shortSection(red.on("Recent refusals"), nil, recentRefusals(r.Refusals))
	}
}

func overfilledPools(pools []status.Pool) []row {
	var rows []row
	for _, pool := range pools {
		if pool.ExcessMilliCPU > 0 {
			rows = append(rows, bullet(fmt.Sprintf(
				"pool %q is overfilled: requests exceed its %s by %s; move pods to other nodes, or give it more CPUs",
				pool.Name, count(pool.CPUs.Len(), "CPU"), cpuAmount(pool.ExcessMilliCPU))))
		}
	}
	return rows
}

// restartRefusals leaves out the containers that are listed as waiting for the same cause.
func restartRefusals(containers []status.Container) []row {
	var rows []row
	for _, c := range containers {
		if refusal := c.RestartRefusal; refusal != nil && refusal.Message != c.Waiting {
			rows = append(rows, bullet(c.FullName().String()+": "+refusal.Message))
		}
	}
	return rows
}

// groupedWarnings gives each of the containers' warnings one row. It leaves out those that ofPods has, after a name.
func groupedWarnings(containers []status.Container, ofPods []string) []row {
	told := map[string]bool{}
	for _, warning := range ofPods {
		_, text, _ := strings.Cut(warning, ": ")
		told[text] = true
	}
	type warning struct {
		about status.Name
		text  string
	}
	var warnings []warning
	for _, c := range containers {
		for _, text := range c.Warnings {
			if !told[text] {
				warnings = append(warnings, warning{about: c.FullName(), text: text})
			}
		}
	}
	var rows []row
	for _, group := range groupBy(warnings, func(w warning) string { return w.text }) {
		rows = append(rows, bullet(firstOf(group[0].about, len(group))+": "+group[0].text))
	}
	return rows
}

// groupedRefusals gives each message one row, since replicas are refused alike.
func groupedRefusals(refusals []status.Refusal) []row {
	var rows []row
	for _, group := range groupBy(refusals, func(r status.Refusal) string { return r.Message }) {
		first := group[0]
		rows = append(rows, bullet(firstOf(first.FullName(), len(group))+": "+first.Message))
	}
	return rows
}

// recentRefusals lists the newest first.
func recentRefusals(refusals []status.Refusal) []row {
	var rows []row
	for _, r := range slices.Backward(refusals) {
		who := r.FullName().String()
		if tried := attempts(r); tried != "" {
			who = join(" ", who, "("+tried+")")
		}
		rows = append(rows, bullet(who+": "+r.Message))
	}
	return rows
}

// attempts returns "3 times, last Mar 1 09:30:00", or as much of that as there is to say.
func attempts(r status.Refusal) string {
	var often, last string
	if r.Count > 1 {
		often = count(r.Count, "time")
	}
	if !r.Time.IsZero() {
		last = r.Time.Format("Jan 2 15:04:05")
	}
	return join(", last ", often, last)
}

// groupBy gathers the items that have the same key, in the order of their first.
func groupBy[T any](items []T, key func(T) string) (groups [][]T) {
	index := map[string]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := index[k]; !seen {
			index[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}

// firstOf names a group of containers by its first.
func firstOf(name status.Name, size int) string {
	if size <= 1 {
		return name.String()
	}
	return fmt.Sprintf("%s and %d more", name, size-1)
}
