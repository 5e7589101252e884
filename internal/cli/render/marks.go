package render

import (
	"slices"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/status"
)

// Holders get letters and pools get signs, so that neither looks like the
// other, or like a CPU's number.
const (
	holderAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	poolAlphabet   = "+=%&@*^$"
)

var (
	sharedMark   = span{text: "·", ink: green}
	reservedMark = span{text: "#", ink: plain}
	isolatedMark = span{text: "~", ink: yellow}
	claimedMark  = span{text: ":", ink: yellow}
	unusedMark   = span{text: "_", ink: faint}
)

// nthLabel counts as a spreadsheet's columns do: A to Z, then AA.
func nthLabel(alphabet string, n int) string {
	last := string(alphabet[n%len(alphabet)])
	if n < len(alphabet) {
		return last
	}
	return nthLabel(alphabet, n/len(alphabet)-1) + last
}

func holderMarks(n int) (held, idle span) {
	heldInk, idleInk := holderInks(n)
	label := nthLabel(holderAlphabet, n)
	return heldInk.on(label), idleInk.on(strings.ToLower(label))
}

// poolMarks returns the mark of each pool; a borrower has the shared pool's.
func poolMarks(pools []status.Pool) []span {
	marks := make([]span, len(pools))
	owners := 0
	for i, pool := range pools {
		if pool.Borrows || pool.Name == config.SharedPool {
			marks[i] = sharedMark
			continue
		}
		poolInk := cyan
		if pool.Type == config.Exclusive {
			poolInk = green
		}
		marks[i] = poolInk.on(nthLabel(poolAlphabet, owners))
		owners++
	}
	return marks
}

// canvas is a mark for each CPU, and what the marks mean.
type canvas struct {
	marks  map[int]span
	legend []meaning
}

type meaning struct {
	mark span
	text string
}

// paint marks CPUs, over what was painted before. The legend gets the text, if there is one.
func (c *canvas) paint(cpus bitset.Set, mark span, text string) {
	if c.marks == nil {
		c.marks = map[int]span{}
	}
	for cpu := range cpus.All() {
		c.marks[cpu] = mark
	}
	if text != "" {
		c.legend = append(c.legend, meaning{mark: mark, text: text})
	}
}

// key explains the marks that are still in sight, the topmost first.
func (c *canvas) key(columns int) (lines block) {
	const margin = 3
	visible := map[span]bool{}
	for _, mark := range c.marks {
		visible[mark] = true
	}
	for _, m := range slices.Backward(c.legend) {
		if !visible[m.mark] {
			continue
		}
		text := plain.on(m.text).wrap(columns - m.mark.width() - 1)[0]
		entry := slices.Concat(line{m.mark, spaces(1)}, text)
		last := len(lines) - 1
		if last >= 0 && lines[last].width()+margin+entry.width() <= columns {
			lines[last] = slices.Concat(lines[last], line{spaces(margin)}, entry)
		} else {
			lines = append(lines, entry)
		}
	}
	return lines
}

func paintReport(r *status.Report) *canvas {
	c := &canvas{}
	c.paint(bitset.From(r.Machine.Online), unusedMark, "in no pool")
	c.paint(bitset.From(r.Machine.Isolated), isolatedMark, "isolated")
	for i, mark := range poolMarks(r.Pools) {
		c.paintPool(r.Pools[i], mark)
	}
	c.paint(r.Reserved, reservedMark, "reserved")
	c.paintClaims(r.Claims)
	c.paintHolders(grants(r.Containers))
	return c
}

func (c *canvas) paintPool(pool status.Pool, mark span) {
	if borrowsFromShared(pool) {
		return
	}
	text := pool.Name
	if pool.Type == config.Exclusive {
		text = "free in " + pool.Name
	}
	c.paint(pool.CPUs, mark, text)
}

// paintClaims shows only where no container's letter goes over it.
func (c *canvas) paintClaims(claims []status.Claim) {
	var claimed bitset.Set
	for _, claim := range claims {
		claimed = claimed.Or(claim.CPUs).Or(claim.Idle)
	}
	c.paint(claimed, claimedMark, "kept for a claim")
}

// paintHolders lets the first holder, and the first with idle siblings, stand for all in the legend.
func (c *canvas) paintHolders(list [][]status.Container) {
	firstWithIdle := slices.IndexFunc(list, func(members []status.Container) bool { return !members[0].Idle.Empty() })
	for n, members := range slices.Backward(list) {
		// The part of a pod's set that nothing runs on is held too. Its containers' own marks go over the rest.
		_, idle := holderMarks(n)
		c.paint(members[0].PodCPUs, idle, "")
	}
	for n, members := range slices.Backward(list) {
		holder := members[0]
		held, idle := holderMarks(n)
		var heldText, idleText string
		if n == 0 {
			heldText = "exclusive"
		}
		if n == firstWithIdle {
			idleText = "kept idle for " + held.text
		}
		c.paint(holder.Idle, idle, idleText)
		c.paint(holder.ExclusiveCPUs, held, heldText)
	}
}
