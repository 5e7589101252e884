// Package request works out what a container asks for. It is the one way from a pod to a request:
// the daemon, plan, the webhook and the extender all use a Resolver, over the same list of sources.
//
// What a pod's author wrote is read once, into values of bounded size. Resolving a container
// then costs the same whatever its pod's annotations say.
package request

import (
	"fmt"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request/bounded"
	"github.com/corral-nri/corral/internal/workload"
)

// Domain starts the names of corral's annotations and resources.
const Domain = "corral.nri.io"

// DedicatedKey is an annotation that the webhook writes, to tell a node what NRI does not show.
const DedicatedKey = Domain + "/dedicated"

// A Source is one way in which pods ask for CPUs: corral's own, or another project's dialect.
// Only Read is required.
type Source struct {
	// Dialect is the name by which a pool file can turn the source off. A source that has one needs Sign too.
	Dialect config.Dialect
	// Sign returns a key by which a pod speaks the dialect, or "".
	Sign func(*config.Config, *workload.Pod) string
	// Runtime names one that acts on the dialect by itself, if any does.
	Runtime string

	// Read parses what a pod says. It returns nil for a pod that can never concern the source.
	// The Reading must hold for any later pool file. An error refuses all of the pod's containers.
	Read func(*config.Config, *workload.Pod) (Reading, error)
	// ReadLaunch parses what matters only as containers are created. It too may return nil.
	ReadLaunch func(*config.Config, *workload.Pod) (Launcher, error)
	// Variables are those of a container's environment that the source reads.
	Variables []string

	// The rest needs a pod's whole spec, and so does not run on a node.

	// Stamp returns the annotations that a new pod needs, for what NRI does not show.
	Stamp func(Resolver, *config.Config, *workload.Pod) map[string]string
	// Check finds what is wrong with a pod as a whole. The resolver is the one that the source is part of.
	Check func(Resolver, *config.Config, *workload.Pod) []Finding
}

// A Reading is what one pod says to one source. It is kept for the pod's life.
type Reading interface {
	// Apply adds the source's part to one container's request. An error refuses the container.
	Apply(*Draft) error
}

// A Finding is something wrong with a pod as a whole.
type Finding struct {
	Kind    FindingKind
	Key     string // the annotation
	Message string
}

// FindingKind is how sure it is that a finding is a mistake.
type FindingKind uint8

// The kinds.
const (
	// Stray is an annotation that does nothing, unless a container is added later.
	Stray FindingKind = iota
	// Misspelt is an annotation that does nothing, and is close to one that would.
	Misspelt
	// Unmet is an annotation that is right in itself, and that applies to none of the containers.
	Unmet
	// Invalid keeps the pod from running.
	Invalid
)

// Annotation returns a pod's annotation, unless it is longer than a limit of whole KiB.
func Annotation(pod *workload.Pod, key string, limit int) (string, error) {
	value := pod.Annotations[key]
	if len(value) > limit {
		return "", fmt.Errorf("annotation %s: it is longer than %d KiB; shorten it", key, limit>>10)
	}
	return value, nil
}

// A Limit is that on a JSON annotation with entries.
type Limit struct {
	Bytes   int // whole KiB
	Entries int
	Depth   int    // of the object or list that has the entries; the outermost has 1
	Noun    string // what they are, in the plural
}

// Annotation returns a pod's annotation, unless it is past the limit.
func (l Limit) Annotation(pod *workload.Pod, key string) (string, error) {
	value, err := Annotation(pod, key, l.Bytes)
	if err != nil {
		return "", err
	}
	if bounded.Members(value, l.Depth) > l.Entries {
		return "", fmt.Errorf("annotation %s: it has more than %d %s; shorten it", key, l.Entries, l.Noun)
	}
	return value, nil
}
