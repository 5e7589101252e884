package cluster

import (
	"bytes"
	"encoding/json"
	"os"
)

const auditFile = "audit.jsonl"

// Request is one entry of the API server's audit log. A watch has two: as it starts, and as it ends.
type Request struct {
	Verb           string
	RequestURI     string
	User           struct{ Username string }
	ObjectRef      struct{ Resource, Namespace, Name string }
	ResponseStatus struct{ Code int }
}

// RequestsBy returns all that one of corral's service accounts has asked for, oldest first.
func (c *Cluster) RequestsBy(account string) ([]Request, error) {
	content, err := os.ReadFile(c.Path(auditFile))
	if err != nil {
		return nil, err
	}
	var requests []Request
	for line := range bytes.Lines(content) {
		// A line may be half written, by a server that is running or one that was killed.
		var request Request
		if json.Unmarshal(line, &request) == nil && request.User.Username == "system:serviceaccount:"+Namespace+":"+account {
			requests = append(requests, request)
		}
	}
	return requests, nil
}
