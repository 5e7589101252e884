package noise

import (
	"slices"
	"strings"
)

// Owner is what a thread belongs to: a container, a pod or a unit of systemd. It is zero if that is unknown.
type Owner struct {
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Container string `json:"container,omitempty"`
	Unit      string `json:"unit,omitempty"`
}

// Container is one of the node's, with the ids that its cgroup is named by.
type Container struct {
	Owner
	ID     string
	PodUID string
}

// owners finds threads' owners by the names in their cgroups' paths. It cannot compare
// whole paths, since those are relative to the cgroup of a reader that is in a container.
type owners map[string]Owner

func newOwners(containers []Container) owners {
	known := owners{}
	for _, c := range containers {
		known[c.ID] = c.Owner
		known["pod"+c.PodUID] = Owner{Namespace: c.Namespace, Pod: c.Pod}
	}
	delete(known, "")
	return known
}

// of takes the text of a thread's file cgroup.
func (o owners) of(cgroups string) (owner Owner) {
	for line := range strings.Lines(cgroups) {
		_, path, _ := strings.Cut(strings.TrimSpace(line), "/")
		// From the top down, since a container chooses the names of the cgroups below its own.
		for folder := range strings.SplitSeq(path, "/") {
			known, isKnown := o[idIn(folder)]
			switch {
			case known.Container != "":
				return known
			case isKnown:
				owner = known
			case owner.Pod == "" && (strings.HasSuffix(folder, ".service") || strings.HasSuffix(folder, ".scope")):
				owner.Unit = folder
			}
		}
	}
	return owner
}

// idIn returns the container's id in a cgroup's name, or "pod" and the pod's UID, under either cgroup driver.
func idIn(folder string) string {
	if strings.HasPrefix(folder, "crio-conmon-") {
		return "" // it is named after the container that it serves
	}
	if strings.HasPrefix(folder, "pod") {
		return folder
	}
	name := strings.TrimSuffix(strings.TrimSuffix(folder, ".scope"), ".slice")
	id := name[strings.LastIndexAny(name, "-:")+1:]
	return strings.ReplaceAll(id, "_", "-")
}

func (s Subject) has(owner Owner) bool {
	return owner.Namespace == s.Namespace && owner.Pod == s.Pod && slices.Contains(s.Containers, owner.Container)
}
