package mark

import "github.com/corral-nri/corral/internal/request"

// ReadyLabel is "true" on a node where corral places containers. A release leaves it to the pods that need it.
const ReadyLabel = request.Domain + "/ready"

// Placed is the type of the pod condition that names a pod's exclusive CPUs. A pod's author cannot write conditions.
const Placed = request.Domain + "/Placed"
