// Package mark has the marks that corral's programs leave on nodes and pods: the label of a node that is ready, the
// affinity for it, the annotations by which a runtime has a pod wait for corral, and a pinned pod's condition.
package mark

import "github.com/corral-nri/corral/internal/request"

// Placed is the type of the pod condition that names a pod's exclusive CPUs. A pod's author cannot write conditions.
const Placed = request.Domain + "/Placed"
