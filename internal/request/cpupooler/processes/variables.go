package processes

// The variables by which the webhook tells corral-start where a container's processes are listed.
const (
	ContainerVariable = "CONTAINER_NAME" // the container's entry in the annotation
	PodinfoVariable   = "CORRAL_PODINFO" // the downward API's file of annotations
)
