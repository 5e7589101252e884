// Package native decides which placement a container asks for, from corral's own
// annotations, what the dialects before it wish for, and the pool file's rules.
package native

import (
	"fmt"
	"strings"
	"sync"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/bounded"
	"github.com/corral-nri/corral/internal/workload"
)

const (
	// maxPlacementsBytes is the limit on the containers' placements and names, in all.
	maxPlacementsBytes = 16 << 10
	// maxUnknownKeyBytes is more of a key than a message shows.
	maxUnknownKeyBytes = 128
)

// Source is corral's own annotations and the pool file's rules.
var Source = request.Source{
	Read:       read,
	ReadLaunch: readProcesses,
	Stamp:      stampPools,
	Check:      checkPod,
}

// reading is a pod's placements. YAML is dear, so each is parsed only when a container first needs it.
type reading struct {
	unknownKey string
	pod        func() *annotation // nil without PodKey

	// These are by lower-cased name. A container has a spelling only if its key has capitals.
	placements bounded.Lazy[*annotation]
	spellings  bounded.Table
}

// An annotation has been parsed, but not checked against a pool file.
type annotation struct {
	origin request.Origin
	config.Annotation
	err error
}

// unannotated serves every pod without annotations of corral's. Nothing writes to it.
var unannotated = &reading{}

func read(_ *config.Config, pod *workload.Pod) (request.Reading, error) {
	keys, err := ownKeys(pod.Annotations)
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return unannotated, nil
	}
	var podKey, unknown string
	for _, key := range keys {
		switch {
		case nameAfter(key, ContainerPrefix) != "", nameAfter(key, ProcessesPrefix) != "", key == request.DedicatedKey:
		case strings.EqualFold(key, PodKey):
			podKey = max(podKey, key) // lower case wins, in any order of iteration
		default:
			unknown = max(unknown, key)
		}
	}
	r := &reading{unknownKey: strings.Clone(unknown[:min(len(unknown), maxUnknownKeyBytes)])}
	if podKey != "" {
		key := strings.Clone(podKey)
		text := strings.Clone(clip(pod.Annotations[podKey]))
		r.pod = sync.OnceValue(func() *annotation { return parse(key, text) })
	}
	if err := r.index(pod.Annotations, byContainer(keys, ContainerPrefix)); err != nil {
		return nil, err
	}
	return r, nil
}

// clip cuts a value that is too long to one that is just too long.
func clip(value string) string { return value[:min(len(value), config.MaxPlacementBytes+1)] }

func (r *reading) index(annotations, keys map[string]string) error {
	placements := make(map[string]string, len(keys))
	spellings := map[string]string{}
	size := 0
	for name, key := range keys {
		text := clip(annotations[key])
		placements[name] = text
		size += len(name) + len(text)
		if strings.TrimPrefix(key, ContainerPrefix) != name {
			spellings[name] = key
			size += len(name) + len(key)
		}
	}
	if size > maxPlacementsBytes {
		return fmt.Errorf("its pod's annotations %sNAME have more than %d KiB in all; use %s, or split the pod",
			ContainerPrefix, maxPlacementsBytes>>10, PodKey)
	}
	r.placements.Texts = bounded.NewTable(placements)
	r.spellings = bounded.NewTable(spellings)
	return nil
}

// own returns a container's own annotation, or nil.
func (r *reading) own(container string) *annotation {
	name := strings.ToLower(container)
	own, _ := r.placements.Get(name, func(text string) *annotation { return parse(r.keyOf(name), text) })
	return own
}

// keyOf returns the key of a container's annotation, as it is written.
func (r *reading) keyOf(name string) string {
	if key, hasCapitals := r.spellings.Get(name); hasCapitals {
		return key
	}
	return ContainerPrefix + name
}

func parse(key, text string) *annotation {
	a := &annotation{origin: request.Origin{Kind: request.ByPod, Text: "annotation " + key}}
	a.Annotation, a.err = config.ParseAnnotation(text)
	return a
}
