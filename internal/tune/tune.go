// Package tune sets the host's knobs for granted CPUs: interrupts, idle states
// and frequency. It stores each value before it changes it, and puts it back
// when no grant needs the change.
package tune

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/corral-nri/corral/internal/bitset"
	"github.com/corral-nri/corral/internal/kfile"
	"github.com/corral-nri/corral/internal/restore"
)

const (
	cpuDir       = "sys/devices/system/cpu"
	governorFile = "cpufreq/scaling_governor"
	latencyFile  = "power/pm_qos_resume_latency_us"
)

// tunable matches all that this package writes, so that a damaged store cannot make it write elsewhere.
var tunable = regexp.MustCompile(`^(` + cpuDir + `/(cpu\d+/(` + governorFile + `|` + latencyFile + `)|cpufreq/policy\d+/scaling_governor)|proc/irq/(\d+/smp_affinity_list|default_smp_affinity))$`)

// Want is the tuning that the grants ask for.
type Want struct {
	Online       bitset.Set
	Housekeeping bitset.Set // the CPUs that no grant holds
	IRQsAway     bitset.Set
	Governor     map[int]string
	WakeLatency  map[int]time.Duration
}

// Tuner is not safe for concurrent use.
type Tuner struct {
	root  string
	store *restore.Store

	applied   bool              // false until the grants of an earlier corral have been seen
	unmovable map[string]string // interrupts that refused a value, which is not tried again
	told      string            // irqbalance's socket, and the ban that it has
}

// New returns a tuner of the host under root.
func New(root string, store *restore.Store) *Tuner {
	return &Tuner{root: root, store: store, unmovable: map[string]string{}}
}

// A setting is what one file has, and what it should have.
type setting struct {
	restore.File
	current string
}

// Apply makes the host match want, saves the store, and returns what went wrong.
func (t *Tuner) Apply(want Want) (problems []error) {
	settings := map[string]setting{}
	problems = append(problems, t.planCPUs(settings, want, governorFile, want.Governor))
	latencies := map[int]string{}
	for cpu, limit := range want.WakeLatency {
		// To the kernel, "0" means no limit, and "n/a" no latency.
		if latencies[cpu] = strconv.FormatInt(limit.Microseconds(), 10); limit == 0 {
			latencies[cpu] = "n/a"
		}
	}
	problems = append(problems, t.planCPUs(settings, want, latencyFile, latencies))
	t.planIRQs(settings, want)
	t.applied = true

	if t.store.Files == nil {
		t.store.Files = map[string]restore.File{}
	}
	for file, s := range settings {
		t.store.Files[file] = s.File
	}
	tell, err := t.planIRQBalance(want.IRQsAway)
	// A change that cannot be stored is still made: the grant needs it more than the undo does.
	problems = append(problems, err, t.store.Save(), tell())
	for _, file := range slices.Sorted(maps.Keys(t.store.Files)) {
		if s, wanted := settings[file]; !wanted {
			problems = append(problems, t.undo(file))
		} else if s.current != s.Written {
			problems = append(problems, t.write(file, s.Written))
		}
	}
	if len(t.unmovable) > 0 && want.IRQsAway.Empty() {
		clear(t.unmovable)
	}
	return slices.DeleteFunc(append(problems, t.store.Save()), func(err error) bool { return err == nil })
}

func (t *Tuner) read(file string) (string, error) { return kfile.Read(filepath.Join(t.root, file)) }

// cpuFile follows links, because CPUs can share a frequency policy.
func (t *Tuner) cpuFile(cpu int, name string) string {
	file := fmt.Sprintf("%s/cpu%d/%s", cpuDir, cpu, name)
	resolved, err := filepath.EvalSymlinks(filepath.Join(t.root, file))
	if policy := cpuDir + "/cpufreq/" + filepath.Base(filepath.Dir(resolved)) + "/" + filepath.Base(name); err == nil && tunable.MatchString(policy) {
		return policy
	}
	return file
}

func (t *Tuner) planCPUs(settings map[string]setting, want Want, name string, values map[int]string) (problem error) {
	var lacking []int
	for _, cpu := range slices.Sorted(maps.Keys(values)) {
		file := t.cpuFile(cpu, name)
		current, err := t.read(file)
		if _, shared := settings[file]; err != nil || shared {
			if err != nil {
				lacking = append(lacking, cpu)
			}
			continue
		}
		stored, known := t.store.Files[file]
		if !known {
			stored.Original = current
			// If it is tuned already the store may have been lost, and an untuned CPU shows what was.
			if usual, err := t.read(t.cpuFile(want.Housekeeping.First(), name)); err == nil && current == values[cpu] {
				stored.Original = usual
			}
		}
		settings[file] = setting{restore.File{Original: stored.Original, Written: values[cpu]}, current}
	}
	if len(lacking) > 0 {
		return fmt.Errorf("CPU %s has no %s, so that is not set", bitset.Of(lacking...), name)
	}
	return nil
}

func (t *Tuner) write(file, text string) error {
	err := kfile.Write(filepath.Join(t.root, file), text)
	if err != nil && isIRQ(file) && unmovable(err) {
		t.unmovable[file] = text
		delete(t.store.Files, file)
		return nil
	}
	return err
}

// undo puts a value back, unless someone has set another since.
func (t *Tuner) undo(file string) error {
	stored := t.store.Files[file]
	current, err := t.read(file)
	switch {
	case !tunable.MatchString(file), kfile.Gone(err) && isIRQ(file), err == nil && current != stored.Written:
	case err != nil:
		return nil // its CPU is offline; it is put back when that returns
	case stored.Original != current:
		if err := t.write(file, stored.Original); err != nil {
			return errors.Join(errors.New("cannot undo host tuning"), err)
		}
	}
	delete(t.store.Files, file)
	return nil
}
