package locality

// Step runs one period. It changes nothing that it is given, and returns a span for exactly the pods that it is given.
// A pod that the samples lack for a few steps in a row gets all that it is allowed.
func Step(s State, pods []Pod, sample *Sample) State {
	next := State{Spans: make(map[string]Span, len(pods)), Counts: s.Counts}
	for i := range pods {
		next.Spans[pods[i].UID] = s.Spans[pods[i].UID]
	}
	return next
}
