package request

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/workload"
)

// Claimed is a claim of CPUs, as its pod's spec shows it.
type Claimed struct {
	Name       string   // in the pod's spec.resourceClaims
	Object     string   // its ResourceClaim, which other pods may share, or "" if that is yet to be made
	CPUs       int      // as the scheduler counts them, in whole cores
	Containers []string // that use it
}

// UsesClaim reports whether a container runs on some claim's CPUs.
func UsesClaim(claims []Claimed, container string) bool {
	return slices.ContainsFunc(claims, func(c Claimed) bool { return slices.Contains(c.Containers, container) })
}

// LeaveToClaims changes a pod's results for its claims, whose CPUs the stock scheduler counts. No rule or
// annotation places a container that uses one, and a shared container that shows the pod's figure has the rest of that.
func LeaveToClaims(results []Result, claims []Claimed) {
	if len(claims) == 0 {
		return
	}
	claimed := ClaimedMilliCPU(claims)
	for i := range results {
		r := &results[i].Request
		switch {
		case UsesClaim(claims, r.Container):
			results[i] = Result{Resolved: onClaim(r)}
		case r.CPUs == 0 && r.PodMilliCPU > 0:
			r.PodMilliCPU = max(0, r.PodMilliCPU-claimed)
			r.MilliCPU = r.PodMilliCPU
		}
	}
}

// onClaim keeps of a request only its needs of memory.
func onClaim(r *allocator.Request) Resolved {
	return Resolved{
		Origin: Origin{Kind: ByClaim, Text: "its claim"},
		Request: allocator.Request{
			Owner:       r.Owner,
			Namespace:   r.Namespace,
			Placement:   config.Placement{SMT: config.SMTAny},
			MemoryLimit: r.MemoryLimit,
			Hugepages:   r.Hugepages,
			Init:        r.Init,
		},
	}
}

// Uncovered returns the thousandths of a CPU that a pod's request lacks to cover its claims, or 0.
// A claim keeps its CPUs for the pod's whole life, so the containers that run elsewhere come on top.
func Uncovered(pod *workload.Pod, claims []Claimed) int64 {
	return max(0, ClaimedMilliCPU(claims)+requestedBesideClaims(pod, claims)-pod.RequestedMilliCPU)
}

// CheckCovered returns an error for a pod that requests too little for its claims on a pool. The scheduler keeps
// requests and claims in separate books, and would give the difference to other pods.
func CheckCovered(pool *config.Pool, pod *workload.Pod, claims []Claimed) error {
	if pool.AllowUnrequested {
		return nil
	}
	return Shortfall(pod, claims)
}

// CheckPodsCover is CheckCovered on the node, for the pods that a claim is reserved for. It passes over
// those that were admitted to the claim before, since they may be running. The pool is nil if it has gone.
func CheckPodsCover(pool *config.Pool, claim *workload.Claim, admitted []string) error {
	if pool != nil && pool.AllowUnrequested {
		return nil
	}
	for _, uid := range claim.PodUIDs {
		if shortfall := claim.Shortfalls[uid]; shortfall != "" && !slices.Contains(admitted, uid) {
			return errors.New(shortfall)
		}
	}
	return nil
}

// Shortfall says how a pod's request fails to cover its claims, or returns nil if it covers them.
func Shortfall(pod *workload.Pod, claims []Claimed) error {
	if len(claims) == 0 || Uncovered(pod, claims) == 0 {
		return nil
	}
	var parts []string
	for _, claim := range claims {
		parts = append(parts, fmt.Sprintf("%d for its claim %q", claim.CPUs, claim.Name))
	}
	beside := requestedBesideClaims(pod, claims)
	if beside > 0 {
		parts = append(parts, cpuAmount(beside)+" for its other containers")
	}
	due := ClaimedMilliCPU(claims) + beside
	return fmt.Errorf("the pod's CPU request is %s, and must be %s: %s; %s",
		cpuAmount(pod.RequestedMilliCPU), cpuAmount(due), strings.Join(parts, ", "), adviseRequest(pod, claims, due))
}

// ClaimedMilliCPU sums some claims, in thousandths of a CPU.
func ClaimedMilliCPU(claims []Claimed) int64 {
	var sum int64
	for _, claim := range claims {
		sum += 1000 * int64(claim.CPUs)
	}
	return sum
}

// requestedBesideClaims sums the lasting containers that use no claim. An init container is left out: it ends
// before the others start, and the pod's request is at least its own.
func requestedBesideClaims(pod *workload.Pod, claims []Claimed) int64 {
	var sum int64
	for i := range pod.Containers {
		if c := &pod.Containers[i]; c.Role != workload.Init && !UsesClaim(claims, c.Name) {
			sum += c.RequestedMilliCPU
		}
	}
	return sum
}

// adviseRequest says how a pod's request can come to what is due.
func adviseRequest(pod *workload.Pod, claims []Claimed, due int64) string {
	ofPod := "spec.resources.requests.cpu to " + cpuAmount(due)
	var lasting int64
	var user *workload.Container
	for i := range pod.Containers {
		c := &pod.Containers[i]
		if c.Role == workload.Init {
			continue
		}
		lasting += c.RequestedMilliCPU
		if user == nil && UsesClaim(claims, c.Name) {
			user = c
		}
	}
	if user == nil {
		return "set " + ofPod
	}
	own := cpuAmount(user.RequestedMilliCPU + due - lasting)
	return fmt.Sprintf("set the request of container %s to %s or, in a pod with spec.resources, %s", user.Name, own, ofPod)
}

// cpuAmount writes thousandths of a CPU as a manifest would.
func cpuAmount(milliCPU int64) string {
	if milliCPU%1000 == 0 {
		return strconv.FormatInt(milliCPU/1000, 10)
	}
	return strconv.FormatInt(milliCPU, 10) + "m"
}
