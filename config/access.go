package config

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/base/yamldoc"
)

// Namespaces are names, in which * stands for any text and ? for one character. None means all namespaces.
type Namespaces []string

// Include reports whether a namespace is one of them.
func (n Namespaces) Include(namespace string) bool {
	return len(n) == 0 || slices.ContainsFunc(n, func(pattern string) bool {
		matches, _ := path.Match(pattern, namespace) // readNamespaces takes no malformed pattern
		return matches
	})
}

var wildcardsAsLetters = strings.NewReplacer("*", "x", "?", "x")

func readNamespaces(v yamldoc.Value) Namespaces {
	var patterns Namespaces
	for _, item := range v.OneOrMore() {
		pattern, ok := item.Scalar("a namespace")
		if ok && !isName(wildcardsAsLetters.Replace(pattern)) {
			item.Failf(`%s is not a namespace; list names, which may have * and ?, as in [web, "team-*"]`,
				suggest.Quote(pattern))
		}
		patterns = append(patterns, pattern)
	}
	if v.Present() && patterns == nil {
		v.Failf("is empty; list namespaces, or remove it to mean all; disabled: true closes a pool")
	}
	return patterns
}

// CheckOpenTo returns an error if the pool is closed to a namespace. Tenants read that, so it names no other.
func (p *Pool) CheckOpenTo(namespace string) error {
	switch {
	case p.Disabled:
		return fmt.Errorf("pool %q is disabled; use another pool", p.Name)
	case !p.Namespaces.Include(namespace):
		const advice = "use another pool, or add the namespace to this one"
		return fmt.Errorf("pool %q is not open to namespace %q; %s", p.Name, namespace, advice)
	}
	return nil
}

// allowKeys are the options that a pool's allow can list.
var allowKeys = annotationKeys[1:]

// readAllow returns nil only for a key that is absent.
func readAllow(v yamldoc.Value) []string { return readChoices(v, allowKeys...) }

// CheckAllows returns an error if a pod's own options are not all in the pool's allow.
// An option that has the value which the pool gives anyway sets nothing.
func (p *Pool) CheckAllows(asked Placement) error {
	if p.Allow == nil {
		return nil
	}
	got := asked.WithDefaults(p.Defaults)
	usual := Placement{}.WithDefaults(p.Defaults)
	changed := map[string]bool{
		"cpus":        got.CPUs != 0,
		"numa":        got.NUMA != usual.NUMA,
		"l3":          got.L3 != usual.L3,
		"smt":         got.SMT != usual.SMT,
		"memory":      got.Memory != usual.Memory,
		"memoryKinds": asked.MemoryKinds != 0 && got.MemoryKinds != usual.MemoryKinds,
		"near":        got.Near != usual.Near,
		"shared":      got.Shared != "",
		"scope":       got.WholePod,
	}
	for _, option := range allowKeys {
		if !changed[option] {
			continue
		}
		if err := p.CheckAllowsOption(option); err != nil {
			return err
		}
	}
	return nil
}

// CheckAllowsOption returns an error if pods may not set an option.
func (p *Pool) CheckAllowsOption(option string) error {
	if slices.Contains(p.Allow, option) || p.Allow == nil && !slices.Contains(tuningKeys, option) {
		return nil
	}
	if p.Allow == nil {
		return fmt.Errorf("pool %q does not let pods set the option %s, which is tuning; "+
			"leave it out, or list it in the pool's allow", p.Name, option)
	}
	return fmt.Errorf("pool %q does not let pods set the option %s (allow: [%s]); leave it out, or use another pool",
		p.Name, option, strings.Join(p.Allow, ", "))
}

// CheckScheduler returns an error for a real-time policy that the pool does not permit.
func (p *Pool) CheckScheduler(s Scheduler) error {
	ceiling := max(p.MaxPriority, p.Tuning.Scheduler.Priority)
	switch {
	case s.Priority <= ceiling:
		return nil
	case ceiling == 0:
		return fmt.Errorf("pool %q permits no real-time policy; remove scheduler, or give the pool maxPriority: %d",
			p.Name, s.Priority)
	}
	return fmt.Errorf("pool %q permits real-time priorities up to %d, not %d; lower it, or raise the pool's maxPriority",
		p.Name, ceiling, s.Priority)
}

// AllowedTuning returns the tuning keys that the pool's allow lists.
func (p *Pool) AllowedTuning() TuningKeys {
	var keys TuningKeys
	for bit, name := range tuningKeys {
		if slices.Contains(p.Allow, name) {
			keys |= 1 << bit
		}
	}
	return keys
}
