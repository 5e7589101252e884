package client

// Selector narrows a listing. Both fields are optional.
type Selector struct{ Fields, Labels string }

// Named selects one object.
func Named(name string) string { return "metadata.name=" + name }

// OnNode selects the pods, or the ResourceSlices, of a node.
func OnNode(name string) string { return "spec.nodeName=" + name }

// NotEnded selects the pods that may still run.
const NotEnded = "status.phase!=Succeeded,status.phase!=Failed"
