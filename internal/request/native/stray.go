package native

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/bounded"
	"github.com/corral-nri/corral/internal/workload"
)

const (
	// maxStrays is how many are reported. Each is compared with the name of every container.
	maxStrays = 8
	// maxDomainEdits is how far from corral's domain a misspelling of it is.
	maxDomainEdits = 2
)

// findStrays finds the keys that name none of a pod's containers, or nearly corral's domain.
func findStrays(pod *workload.Pod) []request.Finding {
	names := make([]string, len(pod.Containers))
	isContainer := make(map[string]bool, len(pod.Containers))
	for i := range pod.Containers {
		names[i] = pod.Containers[i].Name
		isContainer[strings.ToLower(names[i])] = true
	}
	var strays []string
	for key := range pod.Annotations {
		name, namesOne := containerOf(key)
		if namesOne && !isContainer[strings.ToLower(name)] || hasMisspeltDomain(key) {
			strays = append(strays, key)
		}
	}
	var findings []request.Finding
	for _, key := range bounded.First(slices.Values(strays), maxStrays) {
		findings = append(findings, describeStray(key, names))
	}
	return findings
}

func containerOf(key string) (name string, found bool) {
	if name, found := cutPrefixFold(key, ContainerPrefix); found {
		return name, true
	}
	return cutPrefixFold(key, ProcessesPrefix)
}

func hasMisspeltDomain(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	tooShort := len(domain) < len(request.Domain)-maxDomainEdits
	tooLong := len(domain) > 2*len(request.Domain)
	if tooShort || tooLong || strings.EqualFold(domain, request.Domain) {
		return false
	}
	return levenshtein.ComputeDistance(strings.ToLower(domain), request.Domain) <= maxDomainEdits
}

func describeStray(key string, containers []string) request.Finding {
	finding := request.Finding{Kind: request.Misspelt, Key: key}
	subject := "the annotation " + suggest.Quote(key)
	name, namesOne := containerOf(key)
	if !namesOne {
		_, rest, _ := strings.Cut(strings.ToLower(key), "/")
		finding.Message = fmt.Sprintf("%s does nothing; did you mean %s?", subject, suggest.Quote(request.Domain+"/"+rest))
		return finding
	}
	if _, likely := suggest.Nearest(name, containers); !likely {
		finding.Kind = request.Stray
	}
	finding.Message = subject + " names no container of the pod, and does nothing; " + suggest.FixName(name, containers)
	return finding
}
