package config

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/corral-nri/corral/internal/base/yamldoc"
)

func (c *Config) readRules(rules yamldoc.Value) {
	for _, item := range rules.Items() {
		fields := item.Fields("name", "match", "use")
		rule := Rule{Name: c.readRuleName(fields["name"]), Match: readMatch(fields["match"]), Line: item.Line}
		use := fields["use"]
		if item.IsMap() && !use.Present() {
			item.Failf("has no use; add use: and a pool's name")
		}
		annotation := readUse(use)
		if annotation.Placement.Pool == "" {
			continue
		}
		if err := c.validateUse(annotation); err != nil {
			use.Failf("%v", err)
			continue
		}
		rule.Use = c.Canonical(annotation.Placement)
		rule.Tuning = annotation.Tuning
		for _, name := range []string{rule.Use.Pool, rule.Use.Shared} {
			if pool := c.Pool(name); pool != nil && pool.Disabled {
				use.Failf("the pool %q is disabled; name another, or remove the rule", name)
			}
		}
		c.Rules = append(c.Rules, rule)
	}
}

func (c *Config) readRuleName(v yamldoc.Value) string {
	name := readName(v)
	for i := range c.Rules {
		if earlier := &c.Rules[i]; name != "" && strings.EqualFold(earlier.Name, name) {
			v.Failf("is the name of the rule on line %d too; rename one of the two", earlier.Line)
		}
	}
	return name
}

// readUse also takes an annotation's value that was pasted with its quotes.
func readUse(v yamldoc.Value) Annotation {
	if v.IsMap() {
		return readAnnotationMap(v, annotationKeys)
	}
	text, ok := v.Scalar(wantPlacement)
	if !ok {
		return Annotation{}
	}
	annotation, err := ParseAnnotation(text)
	if err != nil {
		v.Failf("%v", err)
	}
	return annotation
}

// validateUse checks a rule's use. It is the operator's own word, so the pool's allow does not apply.
func (c *Config) validateUse(use Annotation) error {
	if err := c.ValidateAnnotation(use); err != nil {
		return err
	}
	pool := c.Pool(use.Placement.Pool)
	tuning := pool.Tuning.With(use.Tuning)
	if err := pool.CheckScheduler(tuning.Scheduler); err != nil {
		return err
	}
	return tuning.CheckSuits(use.Placement)
}

func readMatch(v yamldoc.Value) Match {
	fields := v.Fields("qos", "wholeCPUs", "namespaces", "labels", "container", "runtimeHandler")
	return Match{
		QoS:            readChoice(fields["qos"], Guaranteed, Burstable, BestEffort),
		Namespaces:     readNamespaces(fields["namespaces"]),
		Container:      readName(fields["container"]),
		Labels:         readLabels(fields["labels"]),
		RuntimeHandler: readName(fields["runtimeHandler"]),
		WholeCPUs:      optional(fields["wholeCPUs"], yamldoc.Value.Bool),
	}
}

// unreachableRules warns of a rule that follows one which takes every container.
func (c *Config) unreachableRules() Problems {
	for i, rule := range c.Rules[:max(0, len(c.Rules)-1)] {
		passesOverSome := c.Pool(rule.Use.Pool).Type == Exclusive && rule.Use.CPUs == 0
		if reflect.ValueOf(rule.Match).IsZero() && !passesOverSome {
			message := fmt.Sprintf("no rule from here on applies, "+
				"as the %s matches every container; move that one last", rule.String())
			return Problems{{Line: c.Rules[i+1].Line, Message: message, Warning: true}}
		}
	}
	return nil
}
