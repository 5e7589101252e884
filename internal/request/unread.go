package request

import (
	"fmt"
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/request/bounded"
)

// MaxNamed is how many names a warning lists.
const MaxNamed = 3

// Vocabulary is the labels, or the annotations, that corral reads of another project's.
type Vocabulary struct {
	Noun   string // "label" or "annotation"
	Domain string // its subdomains count too
	Keys   []string
	// Labels are the keys that count only as labels, in a vocabulary of annotations.
	Labels []string
}

// Unread returns a warning of the keys in the domain that corral does not read, if there are any.
func (v *Vocabulary) Unread(written map[string]string) []string {
	var unread []string
	for key := range written {
		if v.owns(key) && !slices.Contains(v.Keys, key) {
			unread = append(unread, key)
		}
	}
	if unread == nil {
		return nil
	}
	first := bounded.First(slices.Values(unread), MaxNamed+1)
	warning := NoEffect(v.Noun, first)
	for _, key := range first[:min(len(first), MaxNamed)] {
		warning += v.hint(key)
	}
	return []string{warning}
}

func (v *Vocabulary) owns(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	start := len(domain) - len(v.Domain)
	if !qualified || start < 0 || start > 0 && domain[start-1] != '.' {
		return false
	}
	return strings.EqualFold(domain[start:], v.Domain)
}

// hint compares only the names, since a long domain would make all keys look alike.
func (v *Vocabulary) hint(key string) string {
	for _, label := range v.Labels {
		if strings.EqualFold(label, key) {
			return fmt.Sprintf("; %q must be a label", label)
		}
	}
	_, name, _ := strings.Cut(key, "/")
	for _, known := range v.Keys {
		_, knownName, _ := strings.Cut(known, "/")
		if _, likely := suggest.Nearest(name, []string{knownName}); likely {
			return fmt.Sprintf("; did you mean %q?", known)
		}
	}
	return ""
}

// NoEffect says that one or more settings of a kind do nothing. It names at most MaxNamed.
func NoEffect(noun string, names []string) string {
	var named []string
	for _, name := range names[:min(len(names), MaxNamed)] {
		named = append(named, suggest.Quote(name))
	}
	if len(names) == 1 {
		return fmt.Sprintf("%s %s has no effect in corral", noun, named[0])
	}
	if len(names) > MaxNamed {
		named = append(named, "others")
	}
	last := len(named) - 1
	return fmt.Sprintf("%ss %s and %s have no effect in corral", noun, strings.Join(named[:last], ", "), named[last])
}

// Warnings turns the notes that a node would show of a pod into findings, for the webhook and plan to show too.
func Warnings(notes []string) []Finding {
	var findings []Finding
	for _, note := range notes {
		findings = append(findings, Finding{Kind: Unmet, Message: note})
	}
	return findings
}
