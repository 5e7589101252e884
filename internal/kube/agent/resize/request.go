package resize

import (
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/corral-nri/corral/internal/base/quantity"
)

// The annotations.
const (
	ResourcesKey = "pod.kubernetes.io/resizeResources"
	PolicyKey    = "pod.kubernetes.io/resizePolicy"
)

const (
	longestAnnotation = 16 << 10
	restartWord       = "Restart"
)

// Annotations are the text of a pod's two annotations.
type Annotations struct {
	Resources string
	Policy    string
}

// AnnotationsOf returns what a pod's author has written. Resources is empty if the pod asks for no resize.
func AnnotationsOf(pod *corev1.Pod) Annotations {
	return Annotations{Resources: pod.Annotations[ResourcesKey], Policy: pod.Annotations[PolicyKey]}
}

func (a Annotations) policies() (byContainer map[string]string, err error) {
	if a.Policy == "" {
		return nil, nil
	}
	err = json.Unmarshal([]byte(a.Policy), &byContainer)
	return byContainer, err
}

// A Request is what the annotations ask for, by container.
type Request map[string]containerRequest

type containerRequest struct {
	Requests amounts `json:"requests"`
	Limits   amounts `json:"limits"`
	restart  bool
}

type amounts map[corev1.ResourceName]amount

// An amount is a Quantity that is checked first: Kubernetes takes minutes to parse or compare 1e999999999.
type amount resource.Quantity

func (a *amount) UnmarshalJSON(data []byte) error {
	text := strings.TrimSpace(strings.Trim(string(data), `"`))
	if _, ok := quantity.Parse(strings.TrimPrefix(text, "-"), 1); !ok {
		return fmt.Errorf("%.50q is not a quantity, or is out of range", text)
	}
	return (*resource.Quantity)(a).UnmarshalJSON(data)
}

// Parse reads a pod's annotations. It keeps only what they say of the pod's own containers.
func Parse(pod *corev1.Pod) (Request, error) {
	text := AnnotationsOf(pod)
	if len(text.Resources) > longestAnnotation {
		return nil, fmt.Errorf("it is longer than %d KiB", longestAnnotation>>10)
	}
	if len(text.Policy) > longestAnnotation {
		return nil, fmt.Errorf("%s is longer than %d KiB", PolicyKey, longestAnnotation>>10)
	}
	var written Request
	if err := json.Unmarshal([]byte(text.Resources), &written); err != nil {
		return nil, fmt.Errorf(`%w; write {"CONTAINER": {"requests": {"cpu": "2"}}}`, err)
	}
	policies, _ := text.policies() // Ignored tells of malformed ones

	request := Request{}
	for _, c := range pod.Spec.Containers {
		if wanted, named := written[c.Name]; named {
			wanted.restart = policies[c.Name] == restartWord
			request[c.Name] = wanted
		}
	}
	return request, nil
}
