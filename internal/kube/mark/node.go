package mark

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/units"
	"github.com/corral-nri/corral/internal/request"
)

// ReadyLabel is "true" on a node where corral places containers. A release leaves it to the pods that need it.
const ReadyLabel = request.Domain + "/ready"

// ReadyGrace is how long a node must be ready without corral before it loses ReadyLabel. A kubelet that starts fails
// the pods whose node affinity no longer matches, so this outlasts the minute that Kubernetes takes to miss a kubelet.
const ReadyGrace = 90 * time.Second

// HasReadyLabel reports whether a node, which may be nil, says that corral places its containers.
func HasReadyLabel(node *corev1.Node) bool { return node != nil && node.Labels[ReadyLabel] == "true" }

// HasHadAgent is false where corral has never run, or runs as a service of the host and the operator sets ReadyLabel.
func HasHadAgent(node *corev1.Node) bool { return node.Annotations[units.ThreadsAnnotation] != "" }
