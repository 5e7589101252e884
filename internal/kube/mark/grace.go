package mark

import "time"

// ReadyGrace is how long a node must be ready without corral before it loses ReadyLabel. A kubelet that starts fails
// the pods whose node affinity no longer matches, so this outlasts the minute that Kubernetes takes to miss a kubelet.
const ReadyGrace = 90 * time.Second
