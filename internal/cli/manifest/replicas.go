package manifest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/corral-nri/corral/internal/workload"
)

// expand returns every replica of every workload.
func (o *objects) expand() (pods []workload.Pod, warnings []string, err error) {
	if err := checkUnique(o.workloads); err != nil {
		return nil, nil, err
	}
	workloads := running(o.workloads)
	if o.options.OneOfEach {
		keepOneOfEach(workloads)
	}
	if err := checkSize(workloads); err != nil {
		return nil, nil, err
	}
	warnings = o.warnings
	names := reserveNames(workloads)
	seenClaims := map[objectID]bool{}
	for _, w := range workloads {
		warnings = append(warnings, w.warnings...)
		warnings = append(warnings, w.warnOfNoReplicas()...)
		for i := range w.sets {
			set := &w.sets[i]
			warnings = append(warnings, o.findClaims(w, set.pod.ClaimUses, seenClaims)...)
			pod := set.pod
			pod.Namespace = w.id.namespace
			if handler := o.handlers[pod.RuntimeHandler]; handler != "" {
				pod.RuntimeHandler = handler
			}
			for replica := range int(set.replicas) {
				pod.Name = names.take(w, set, replica)
				pods = append(pods, pod)
			}
		}
	}
	return pods, warnings, nil
}

func checkUnique(workloads []*workloadObject) error {
	type identity struct {
		objectID
		group string
	}
	defined := map[identity]string{}
	for _, w := range workloads {
		if w.generated {
			continue
		}
		key := identity{objectID: w.id, group: w.group}
		if first, repeated := defined[key]; repeated {
			return fmt.Errorf("%s: %s is already defined (%s); rename one of the two, or plan them apart",
				w.where, w.id, first)
		}
		defined[key] = w.where
	}
	return nil
}

func keepOneOfEach(workloads []*workloadObject) {
	for _, w := range workloads {
		for i := range w.sets {
			w.sets[i].replicas = 1
			w.sets[i].numbered = false
		}
	}
}

func (w *workloadObject) warnOfNoReplicas() []string {
	if !slices.ContainsFunc(w.sets, func(set podSet) bool { return set.replicas == 0 }) {
		return nil
	}
	return []string{fmt.Sprintf("%s: skipped a template of %s, which has 0 replicas; --each checks it", w.where, w.id)}
}

func checkSize(workloads []*workloadObject) error {
	const tooMany = "%s: %s makes more than %d %s in all; lower its replicas to those of one node, or use --each"
	var pods, containers, entries int64
	for _, w := range workloads {
		for i := range w.sets {
			set := &w.sets[i]
			pods += set.replicas
			containers += set.replicas * int64(len(set.pod.Containers))
			entries += set.replicas * int64(countEntries(&set.pod))
			switch {
			case pods > MaxPods:
				return fmt.Errorf(tooMany, w.where, w.id, MaxPods, "pods")
			case containers > MaxContainers:
				return fmt.Errorf(tooMany, w.where, w.id, MaxContainers, "containers")
			case entries > MaxEntries:
				return fmt.Errorf(tooMany, w.where, w.id, MaxEntries, "labels, annotations and variables")
			}
		}
	}
	return nil
}

func countEntries(pod *workload.Pod) int {
	count := len(pod.Labels) + len(pod.Annotations) + countValues(pod.Affinity) + len(pod.ClaimUses)
	for i := range pod.Containers {
		count += len(pod.Containers[i].Env)
	}
	return count
}

type podName struct{ namespace, name string }

// podNames makes up the names that controllers would. It keeps those that are known beforehand for their owners.
type podNames struct {
	reserved map[podName]*workloadObject
	taken    map[podName]int // how often each was wanted
}

func reserveNames(workloads []*workloadObject) podNames {
	names := podNames{reserved: map[podName]*workloadObject{}, taken: map[podName]int{}}
	for _, kind := range []string{"StatefulSet", "Pod"} {
		for _, w := range workloads {
			if w.id.kind != kind || w.generated {
				continue
			}
			for replica := range int(w.sets[0].replicas) {
				names.reserved[w.podName(&w.sets[0], replica, "")] = w
			}
		}
	}
	return names
}

// take returns a name that no other pod has. Where the plain one is another's, it has the kind in it.
func (n podNames) take(w *workloadObject, set *podSet, replica int) string {
	isFree := func(name podName) bool {
		return n.taken[name] == 0 && (n.reserved[name] == nil || n.reserved[name] == w)
	}
	name := w.podName(set, replica, "")
	if !isFree(name) {
		name = w.podName(set, replica, strings.ToLower(w.id.kind))
	}
	for wanted := name; !isFree(name); {
		n.taken[wanted]++
		name.name = wanted.name + "-" + strconv.Itoa(n.taken[wanted])
	}
	n.taken[name]++
	return name.name
}

func (w *workloadObject) podName(set *podSet, replica int, infix string) podName {
	words := []string{w.id.name, infix, set.part}
	if set.numbered {
		words = append(words, strconv.Itoa(replica))
	}
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	return podName{namespace: w.id.namespace, name: strings.Join(words, "-")}
}
