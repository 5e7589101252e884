package tuning

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/journal"
)

const (
	cpuDir       = "sys/devices/system/cpu"
	governorFile = "cpufreq/scaling_governor"
	latencyFile  = "power/pm_qos_resume_latency_us"
)

func (t *Tuner) planGovernors(p *plan) { t.planCPUs(p, config.KeyGovernor, governorFile, p.Governor) }

func (t *Tuner) planLatencies(p *plan) {
	t.planCPUs(p, config.KeyMaxWakeLatency, latencyFile, latencyTexts(p.WakeLatency))
}

// latencyTexts spells each limit for the kernel, to which "0" means no limit, and "n/a" no latency.
func latencyTexts(limits map[int]time.Duration) map[int]string {
	texts := map[int]string{}
	for cpu, limit := range limits {
		if limit == 0 {
			texts[cpu] = "n/a"
		} else {
			texts[cpu] = strconv.FormatInt(limit.Microseconds(), 10)
		}
	}
	return texts
}

// cpuFile follows links, because CPUs can share a frequency policy.
func (t *Tuner) cpuFile(cpu int, name string) string {
	file := fmt.Sprintf("%s/cpu%d/%s", cpuDir, cpu, name)
	resolved, err := filepath.EvalSymlinks(filepath.Join(t.root, file))
	if err != nil {
		return file
	}
	policy := filepath.Join(cpuDir, "cpufreq", filepath.Base(filepath.Dir(resolved)), filepath.Base(name))
	if tunable.MatchString(policy) {
		return policy
	}
	return file
}

// planCPUs adds a setting for each CPU's file of that name.
func (t *Tuner) planCPUs(p *plan, key config.TuningKeys, name string, values map[int]string) {
	for _, cpu := range slices.Sorted(maps.Keys(values)) {
		file := t.cpuFile(cpu, name)
		own := purpose{key: key, cpus: bitset.Of(cpu)}
		if s, shared := p.files[file]; shared {
			if s.Written != values[cpu] {
				p.fail(own.lack(fmt.Errorf("CPU %d shares /%s with a CPU that has %s", cpu, file, s.Written)))
				continue
			}
			s.cpus = s.cpus.Or(own.cpus)
			p.files[file] = s
			continue
		}
		current, err := t.read(file)
		if err != nil {
			p.fail(own.lack(fmt.Errorf("CPU %d has no %s", cpu, name)))
			continue
		}
		original := current
		if stored, known := t.store.Files[file]; known {
			original = stored.Original
		} else if current == values[cpu] {
			// It is tuned already, so the store may have been lost. An untuned CPU shows what was.
			if usual, err := t.read(t.cpuFile(p.Ungranted.First(), name)); err == nil {
				original = usual
			}
		}
		p.files[file] = setting{journal.File{Original: original, Written: values[cpu]}, own, current}
	}
}
