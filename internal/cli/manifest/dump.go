package manifest

import (
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/base/yamldoc"
)

// A dump of a cluster has what has finished, and a Deployment beside its ReplicaSets and their pods.

// longestChain is more owners than any object has above it. Past it, they own each other.
const longestChain = 8

// grandOwners are the kinds that make an object of a kind, and give it their own name with a suffix.
var grandOwners = map[string][]string{"ReplicaSet": {"Deployment", "Rollout"}, "Job": {"CronJob"}}

// groupLabels name the object that a pod belongs to, whatever lies between them.
var groupLabels = []struct{ key, kind string }{
	{key: "leaderworkerset.sigs.k8s.io/name", kind: "LeaderWorkerSet"},
	{key: "jobset.sigs.k8s.io/jobset-name", kind: "JobSet"},
}

// readOwners returns the objects whose replicas may include this one, the nearest first.
// A dump can leave out a step, as `kubectl get deployments,pods` does.
func readOwners(references, labels yamldoc.Value, namespace string) []objectID {
	var owners []objectID
	for _, reference := range references.Items() {
		owner := objectID{kind: text(reference.Get("kind")), namespace: namespace, name: text(reference.Get("name"))}
		if owner.kind == "Pod" { // such as a driver, which runs beside the pods that it owns
			continue
		}
		owners = append(owners, owner)
		stem := owner.name[:max(strings.LastIndex(owner.name, "-"), 0)]
		for _, kind := range grandOwners[owner.kind] {
			owners = append(owners, objectID{kind: kind, namespace: namespace, name: stem})
		}
	}
	for _, label := range groupLabels {
		name := text(labels.Quiet().Get(label.key))
		if name != "" && references.Present() {
			owners = append(owners, objectID{kind: label.kind, namespace: namespace, name: name})
		}
	}
	return owners
}

// hasFinished reports whether an object's status says that it will run no more pods.
func hasFinished(status yamldoc.Value, t typeMeta) bool {
	isAmong := func(v yamldoc.Value, words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(text(v), word) })
	}
	switch {
	case t.kind == "Pod":
		return isAmong(status.Get("phase"), "Succeeded", "Failed")
	case t.group == volcanoGroup:
		return isAmong(status.Get("state").Get("phase"), "Completed", "Failed", "Terminated", "Aborted")
	case strings.Contains(t.kind, "Job"):
		return slices.ContainsFunc(status.Get("conditions").Items(), func(condition yamldoc.Value) bool {
			ends := isAmong(condition.Get("type"), "Complete", "Completed", "Succeeded", "Failed")
			return ends && isAmong(condition.Get("status"), "True")
		})
	}
	return false
}

// running returns the workloads that have not finished, and that no other of them stands for.
func running(all []*workloadObject) []*workloadObject {
	live := slices.DeleteFunc(slices.Clone(all), func(w *workloadObject) bool { return w.finished })
	byID := map[objectID]*workloadObject{}
	for _, w := range live {
		byID[w.id] = w
	}
	ownerOf := map[*workloadObject]*workloadObject{}
	for _, w := range live {
		if at := slices.IndexFunc(w.owners, func(id objectID) bool { return byID[id] != nil }); at >= 0 {
			ownerOf[w] = byID[w.owners[at]]
		}
	}
	return slices.DeleteFunc(live, func(w *workloadObject) bool {
		above := ownerOf[w]
		for range longestChain {
			above = ownerOf[above]
		}
		return ownerOf[w] != nil && above == nil
	})
}
