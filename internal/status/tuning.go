package status

// Tuning is how much a container has of the tuning that it asks for. Keys are spelt as in a pool file.
type Tuning struct {
	Has      []string `json:"has,omitempty"`
	Lacks    []Lack   `json:"lacks,omitempty"`
	Required bool     `json:"required,omitempty"`
}

// Lack is a tuning key that is not in force.
type Lack struct {
	Key   string `json:"key"`
	Cause string `json:"cause"`
}

func (l Lack) String() string { return l.Key + ": " + l.Cause }
