package webhook

import (
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// Requests returns what a pod asks for, by pool file and then by container.
func (p *Policy) Requests(pod *corev1.Pod) [][]request.Result {
	return p.resolve(p.read(pod), p.readClaims(pod).claimed)
}

func (p *Policy) read(pod *corev1.Pod) *workload.Pod {
	return new(podspec.Read(pod, p.Handler(pod)))
}

func (p *Policy) resolve(pod *workload.Pod, claimed []request.Claimed) [][]request.Result {
	var byFile [][]request.Result
	for _, file := range p.Files {
		results := p.Resolver.ResolvePod(file, pod, request.NodeFacts{Threads: p.deviceThreads(file)})
		request.LeaveToClaims(results, claimed)
		byFile = append(byFile, results)
	}
	return byFile
}

// deviceThreads returns the most CPUs that a device of a whole core stands for, or 0 if a file has no such pool.
func (p *Policy) deviceThreads(file *config.Config) int {
	most := 0
	for i := range file.Pools {
		if pool := &file.Pools[i]; pool.AllThreads {
			most = max(most, p.Threads(pool.Resource))
		}
	}
	return most
}

// answers are one container's results, by pool file.
type answers []*request.Result

func answersFor(byFile [][]request.Result, container int) answers {
	own := make(answers, len(byFile))
	for file := range byFile {
		own[file] = &byFile[file][container]
	}
	return own
}

func (a answers) accepted() answers {
	var accepted answers
	for _, result := range a {
		if result.Err == nil {
			accepted = append(accepted, result)
		}
	}
	return accepted
}

// fault returns the mistake of the pod's author, if no file accepts the container.
func (a answers) fault() error {
	var fault error
	for _, result := range a {
		if result.Err == nil {
			return nil
		}
		// What a rule decides is left to the node, and a resource that a node lacks to the scheduler.
		if !result.Origin.Asked() || errors.Is(result.Err, request.ErrNoSuchResource) {
			continue
		}
		// A file that has the pool has the more useful complaint.
		hasPool := !errors.Is(result.Err, config.ErrUnknownPool)
		if fault == nil || hasPool && errors.Is(fault, config.ErrUnknownPool) {
			fault = result.Err
		}
	}
	return fault
}

// anyResult reports whether some container's result under some file matches.
func anyResult(byFile [][]request.Result, match func(*request.Result) bool) bool {
	for _, results := range byFile {
		for i := range results {
			if match(&results[i]) {
				return true
			}
		}
	}
	return false
}

// byAnnotation reports whether the pod's annotations or labels have chosen the placement.
func byAnnotation(r *request.Result) bool { return r.Origin.Kind == request.ByPod }
