package tuning

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/journal"
)

// defaultAffinity is what a new interrupt gets. Unlike the others, it is only a mask.
const defaultAffinity = "proc/irq/default_smp_affinity"

func isIRQ(file string) bool { return strings.HasPrefix(file, "proc/irq/") }

// isUnmovable reports whether a write's error is that of a per-CPU or kernel-managed interrupt.
func (t *Tuner) isUnmovable(file string, err error) bool {
	if !isIRQ(file) || file == defaultAffinity {
		return false
	}
	if errors.Is(err, unix.EACCES) {
		// Newer kernels make its file read-only, which stops a daemon without CAP_DAC_OVERRIDE at the open.
		info, err := os.Stat(filepath.Join(t.root, file))
		return err == nil && info.Mode().Perm()&0o222 == 0
	}
	return errors.Is(err, unix.EIO) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.EINVAL)
}

// Unmovable counts the interrupts that stay on granted CPUs, because the kernel will not move them.
func (t *Tuner) Unmovable() int { return len(t.unmovable) }

func (t *Tuner) planIRQs(p *plan) {
	if p.IRQsAway.Empty() {
		clear(t.unmovable)
		return
	}
	if err := needFile(t.root, defaultAffinity); err != nil {
		p.fail(purpose{key: config.KeyIRQs, cpus: p.IRQsAway}.lack(err))
		return
	}
	lostDefault, lost := t.lostTuning(p.Want)
	files := []string{defaultAffinity}
	entries, _ := os.ReadDir(filepath.Join(t.root, "proc/irq")) // it has a file, as seen above
	for _, entry := range entries {
		if entry.IsDir() {
			files = append(files, "proc/irq/"+entry.Name()+"/smp_affinity_list")
		}
	}
	for _, file := range files {
		current, err := t.read(file)
		if err != nil {
			continue // the interrupt has been freed
		}
		original := t.original(file, current)
		cpus, _ := bitset.Parse(original)
		format := bitset.Set.String
		if file == defaultAffinity {
			cpus = parseMask(original)
			format = func(cpus bitset.Set) string { return formatMask(cpus, current) }
		}
		if !lost.Empty() && cpus.Equal(lostDefault) {
			cpus = cpus.Or(lost)
			original = format(cpus)
		}
		moved := p.awayFrom(p.IRQsAway, cpus)
		text := format(moved)
		worthWriting := !moved.Equal(cpus) && t.unmovable[file] != text
		// The default is stored even if it stays, as the sign that the store is whole.
		if worthWriting || file == defaultAffinity {
			why := purpose{key: config.KeyIRQs, cpus: cpus.Minus(moved)}
			p.files[file] = setting{journal.File{Original: original, Written: text}, why, current}
		}
	}
}

// lostTuning finds the work of an earlier corral whose store is lost: the default
// affinity that it left, and the CPUs that it took out of the one from boot.
func (t *Tuner) lostTuning(want Want) (left, taken bitset.Set) {
	mask, _ := t.read(defaultAffinity)
	left = parseMask(mask)
	_, stored := t.store.Files[defaultAffinity]
	if stored || t.applied || left.Intersects(want.IRQsAway) {
		return left, taken
	}
	taken = want.IRQsAway
	cmdline, _ := t.read("proc/cmdline")
	for word := range strings.FieldsSeq(cmdline) {
		if list, ok := strings.CutPrefix(word, "irqaffinity="); ok {
			boot, _ := bitset.Parse(list)
			taken = taken.And(boot)
		}
	}
	return left, taken
}
