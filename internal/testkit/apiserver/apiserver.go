// Package apiserver is enough of a Kubernetes API server for `kubectl corral`: it gets and lists fixed objects.
package apiserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// A Kind is the objects of one type.
type Kind struct{ apiVersion, name, resource string }

// The kinds.
var (
	Nodes          = Kind{"v1", "Node", "nodes"}
	Pods           = Kind{"v1", "Pod", "pods"}
	Events         = Kind{"v1", "Event", "events"}
	RuntimeClasses = Kind{"node.k8s.io/v1", "RuntimeClass", "runtimeclasses"}
	ResourceClaims = Kind{"resource.k8s.io/v1", "ResourceClaim", "resourceclaims"}
	NodeStates     = Kind{"corral.nri.io/v1alpha1", "NodeState", "nodestates"}
)

// Server serves the kinds that it was started with. A user that is impersonated may read only the namespace
// of the same name. Of field selectors, it knows only that of a name.
type Server struct {
	*httptest.Server
	objects map[Kind][]stored
}

type stored struct {
	namespace, name string
	labels          labels.Set
	text            []byte
}

// Start listens on the loopback interface.
func Start(kinds ...Kind) *Server {
	s := &Server{objects: map[Kind][]stored{}}
	routes := http.NewServeMux()
	for _, kind := range kinds {
		root := "GET /apis/" + kind.apiVersion
		if kind.apiVersion == "v1" {
			root = "GET /api/v1"
		}
		for _, scope := range []string{"/", "/namespaces/{namespace}/"} {
			serve := func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, kind) }
			routes.HandleFunc(root+scope+kind.resource, serve)
			routes.HandleFunc(root+scope+kind.resource+"/{name}", serve)
		}
	}
	s.Server = httptest.NewServer(routes)
	return s
}

// Add stores an object. No request may be under way.
func (s *Server) Add(kind Kind, object metav1.Object) error {
	text, err := json.Marshal(object)
	s.objects[kind] = append(s.objects[kind], stored{
		namespace: object.GetNamespace(),
		name:      object.GetName(),
		labels:    object.GetLabels(),
		text:      text,
	})
	return err
}

// WriteKubeconfig saves a file that leads to the server, with a default namespace, and returns its path.
func (s *Server) WriteKubeconfig(dir, namespace string) (string, error) {
	const format = `
clusters: [{name: test, cluster: {server: %q}}]
contexts: [{name: test, context: {cluster: test, namespace: %q}}]
current-context: test`
	path := filepath.Join(dir, "kubeconfig")
	return path, os.WriteFile(path, fmt.Appendf(nil, format, s.URL, namespace), 0o600)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, kind Kind) {
	user := r.Header.Get("Impersonate-User")
	if user != "" && user != r.PathValue("namespace") {
		http.Error(w, kind.resource+" is forbidden", http.StatusForbidden)
		return
	}
	matches, err := s.find(r, kind)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	switch {
	case r.PathValue("name") == "":
		writePage(w, r, kind, matches)
	case len(matches) == 0:
		http.NotFound(w, r)
	default:
		_, _ = w.Write(matches[0].text) // fails only if the client has gone
	}
}

func (s *Server) find(r *http.Request, kind Kind) ([]*stored, error) {
	byLabels, err := labels.Parse(r.FormValue("labelSelector"))
	if err != nil {
		return nil, err
	}
	byFields, err := fields.ParseSelector(r.FormValue("fieldSelector"))
	if err != nil {
		return nil, err
	}
	name, selected := byFields.RequiresExactMatch("metadata.name")
	if !selected {
		name = r.PathValue("name")
	}
	allows := func(wanted, value string) bool { return wanted == "" || wanted == value }
	var matches []*stored
	for i := range s.objects[kind] {
		o := &s.objects[kind][i]
		if allows(r.PathValue("namespace"), o.namespace) && allows(name, o.name) && byLabels.Matches(o.labels) {
			matches = append(matches, o)
		}
	}
	return matches, nil
}

func writePage(w http.ResponseWriter, r *http.Request, kind Kind, matches []*stored) {
	from, _ := strconv.Atoi(r.FormValue("continue")) // 0 for the first page
	limit, _ := strconv.Atoi(r.FormValue("limit"))   // 0 for none
	page := matches[from:]
	var next string
	if limit > 0 && len(page) > limit {
		page = page[:limit]
		next = strconv.Itoa(from + limit)
	}
	const head = `{"apiVersion": %q, "kind": "%sList", "metadata": {"continue": %q}, "items": [`
	fmt.Fprintf(w, head, kind.apiVersion, kind.name, next)
	separator := ""
	for _, o := range page {
		fmt.Fprintf(w, "%s%s", separator, o.text)
		separator = ","
	}
	fmt.Fprint(w, "]}")
}
