package dra

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/status/socket"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

// handFor hands over a claim of 4 CPUs, and returns the shortfalls that the daemon is told of. The API server
// has the claim's pod, with those fields, and the claim "second" of 4 more. It fails for any other name.
func handFor(t *testing.T, fields string) (map[string]string, error) {
	t.Helper()
	pod := &corev1.Pod{}
	const head = "apiVersion: v1, kind: Pod, metadata: {namespace: ml, name: a, uid: pod}"
	assert.OK(t, yaml.UnmarshalStrict(fmt.Appendf(nil, "{%s, %s}", head, fields), pod))
	objects := map[string]any{"a": pod, "second": allocated(t, fourCPUs, "")}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		object, found := objects[path.Base(r.URL.Path)]
		if !found {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(object)
	}))
	t.Cleanup(server.Close)
	api, err := client.New(&rest.Config{Host: server.URL})
	assert.OK(t, err)

	handed := make(chan workload.Claim, 1)
	daemon := serveDaemon(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var claim workload.Claim
		_ = json.NewDecoder(r.Body).Decode(&claim)
		handed <- claim
		_ = json.NewEncoder(w).Encode(status.Prepared{})
	}))
	driver := &Driver{Node: "node", API: api, Daemon: daemon}
	if _, err := driver.hand(t.Context(), allocated(t, fourCPUs, "")); err != nil {
		return nil, err
	}
	return (<-handed).Shortfalls, nil
}

func serveDaemon(t *testing.T, routes http.Handler) socket.Client {
	stateDir := shortDir(t)
	listener, err := socket.Listen(t.Context(), stateDir)
	assert.OK(t, err)
	daemon := &httptest.Server{Listener: listener, Config: &http.Server{Handler: routes}}
	daemon.Start()
	t.Cleanup(daemon.Close)
	return socket.Client{StateDir: stateDir}
}

func TestTheDaemonIsToldOfAPodThatRequestsTooLittle(t *testing.T) {
	const (
		one      = "resourceClaims: [{name: c, resourceClaimName: train}], "
		two      = "resourceClaims: [{name: c, resourceClaimName: train}, {name: d, resourceClaimName: second}], "
		template = "resourceClaims: [{name: c, resourceClaimTemplateName: t}], "
		made     = ", status: {resourceClaimStatuses: [{name: c, resourceClaimName: train}]}"
		other    = "{name: other, resources: {requests: {cpu: 2}}}"
		extended = "spec: {containers: [{name: app, resources: {requests: {cpu: %d}}}]}, " +
			"status: {extendedResourceClaimStatus: {requestMappings: [{containerName: app, requestName: cores}]}}"
	)
	spec := func(before string, cpus int, beside string) string {
		const app = "{name: app, resources: {claims: [{name: c}], requests: {cpu: %d}}}"
		return fmt.Sprintf("spec: {%scontainers: ["+app+", %s]}", before, cpus, beside)
	}
	for name, c := range map[string]struct{ pod, want string }{
		"enough":               {spec(one, 4, ""), ""},
		"too little":           {spec(one, 1, ""), "1, and must be 4"},
		"from a template":      {spec(template, 3, "") + made, "3, and must be 4"},
		"two claims":           {spec(two, 4, ""), "4, and must be 8"},
		"another container":    {spec(one, 2, other), "4, and must be 6"},
		"an init container":    {spec(one+"initContainers: ["+other+"], ", 4, ""), ""},
		"the pod's resources":  {spec(one+"resources: {requests: {cpu: 4}}, ", 0, ""), ""},
		"ended":                {spec(one, 1, "") + ", status: {phase: Failed}", ""},
		"extended":             {fmt.Sprintf(extended, 4), ""},
		"extended, too little": {fmt.Sprintf(extended, 1), "1, and must be 4"},
	} {
		shortfalls, err := handFor(t, c.pod)
		assert.OK(t, err)
		amounts, _, _ := strings.Cut(strings.TrimPrefix(shortfalls["pod"], "pod a: the pod's CPU request is "), ":")
		assert.Equal(t, name, amounts, c.want)
	}
	_, err := handFor(t, spec("resourceClaims: [{name: c, resourceClaimName: unreadable}], ", 4, ""))
	assert.Mentions(t, err, "unreadable")
}
