package publish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

var (
	applied = metav1.ManagedFieldsEntry{Manager: fieldManager, Operation: metav1.ManagedFieldsOperationApply}
	updated = metav1.ManagedFieldsEntry{Manager: fieldManager, Operation: metav1.ManagedFieldsOperationUpdate}
)

// A fakeServer has one Numatopology, of which it keeps only the metadata.
type fakeServer struct {
	t         *testing.T
	publisher Publisher
	node      *Node

	noCRD    bool
	oldCRD   bool // it lacks podAllocations
	version  int
	managers []metav1.ManagedFieldsEntry

	methods  []string
	lastBody string
	watcher  *json.Encoder // nil until there is a watch
}

func withFakeServer(t *testing.T, test func(*testing.T, *fakeServer)) {
	synctest.Test(t, func(t *testing.T) {
		s := &fakeServer{t: t, node: exampleNode(), managers: []metav1.ManagedFieldsEntry{applied}}
		api, err := client.New(&rest.Config{Host: "fake.invalid", Transport: s})
		assert.OK(t, err)
		s.publisher = Publisher{Client: api, Done: t.Context().Done(), Volcano: true}
		test(t, s)
	})
}

func (s *fakeServer) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Query().Has("watch") {
		return s.startWatch(r), nil
	}
	s.methods = append(s.methods, r.Method)
	if r.Body != nil {
		body, err := io.ReadAll(r.Body)
		assert.OK(s.t, err)
		s.lastBody = string(body)
	}
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	s.answer(w, r.Method)
	return w.Result(), nil
}

// startWatch answers with the object as it is, and then the mark that ends the first events.
func (s *fakeServer) startWatch(r *http.Request) *http.Response {
	assert.Equal(s.t, "what is watched", r.URL.Query().Get("fieldSelector"), "metadata.name=worker-0")
	body, events := io.Pipe()
	context.AfterFunc(r.Context(), func() { _ = events.Close() })
	s.watcher = json.NewEncoder(events)
	go func() {
		s.announce("ADDED")
		s.announce("BOOKMARK")
	}()
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}

func (s *fakeServer) announce(event string) {
	if s.watcher == nil {
		return
	}
	var object metav1.PartialObjectMetadata
	object.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata"))
	object.Name = "worker-0"
	object.ResourceVersion = fmt.Sprint(s.version)
	object.Annotations = map[string]string{metav1.InitialEventsAnnotationKey: "true"}
	err := s.watcher.Encode(map[string]any{"type": event, "object": object})
	if !errors.Is(err, io.ErrClosedPipe) { // a client may end its watch at any time
		assert.OK(s.t, err)
	}
}

func (s *fakeServer) answer(w http.ResponseWriter, method string) {
	if s.noCRD {
		http.Error(w, "404 page not found", http.StatusNotFound)
		return
	}
	if method == http.MethodPatch && s.oldCRD && strings.Contains(s.lastBody, "podAllocations") {
		w.WriteHeader(http.StatusInternalServerError)
		fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 500,
			"message": "failed to create typed patch object: .spec.podAllocations: field not declared in schema"}`)
		return
	}
	s.version++
	s.announce("MODIFIED")
	var object metav1.PartialObjectMetadata
	if method == http.MethodPut {
		assert.OK(s.t, json.Unmarshal([]byte(s.lastBody), &object))
		s.managers = object.ManagedFields
	}
	object.ResourceVersion = fmt.Sprint(s.version)
	object.ManagedFields = s.managers
	assert.OK(s.t, json.NewEncoder(w).Encode(object))
}

// publish returns the methods of the requests that it took.
func (s *fakeServer) publish() string {
	s.methods = nil
	assert.OK(s.t, s.publisher.Publish(s.t.Context(), s.node))
	synctest.Wait()
	return strings.Join(s.methods, " ")
}

func TestAnObjectIsWrittenOnlyWhenItDiffers(t *testing.T) {
	withFakeServer(t, func(t *testing.T, s *fakeServer) {
		assert.Equal(t, "at first", s.publish(), "PATCH")
		assert.Equal(t, "again", s.publish(), "")
		s.node.Policies.Volcano.Name = "restricted"
		assert.Equal(t, "after a change", s.publish(), "PATCH")
		time.Sleep(Recheck)
		assert.Equal(t, "a while later", s.publish(), "")
		s.version++
		s.announce("MODIFIED")
		time.Sleep(Recheck)
		assert.Equal(t, "after another's write", s.publish(), "PATCH")
		s.announce("DELETED")
		time.Sleep(Recheck)
		assert.Equal(t, "after a deletion", s.publish(), "PATCH")
	})
}

func TestAMissingCRDIsPassedOver(t *testing.T) {
	withFakeServer(t, func(t *testing.T, s *fakeServer) {
		s.noCRD = true
		assert.Equal(t, "at first", s.publish(), "PATCH")
		s.node.Policies.Volcano.Name = "restricted"
		assert.Equal(t, "after a change", s.publish(), "")
		assert.Equal(t, "what is missing", s.publisher.MissingCRDs(), []string{"numatopologies.nodeinfo.volcano.sh"})
		s.noCRD = false
		time.Sleep(Recheck)
		assert.Equal(t, "once it is installed", s.publish(), "PATCH")
		assert.Equal(t, "the object's version", s.version, 1)
		assert.Equal(t, "what is missing then", s.publisher.MissingCRDs(), nil)
	})
}

func TestAnObjectThatWasWrittenByUpdateIsTakenOver(t *testing.T) {
	withFakeServer(t, func(t *testing.T, s *fakeServer) {
		s.managers = append(s.managers, updated)
		assert.Equal(t, "at first", s.publish(), "PATCH PUT")
		assert.Equal(t, "its managers", s.managers, []metav1.ManagedFieldsEntry{applied})
		s.node.Policies.Volcano.Name = "restricted"
		assert.Equal(t, "after a change", s.publish(), "PATCH")
	})
}

func TestAnOlderVolcanoGetsNoPodAllocations(t *testing.T) {
	withFakeServer(t, func(t *testing.T, s *fakeServer) {
		s.oldCRD = true
		assert.Equal(t, "at first", s.publish(), "PATCH PATCH")
		assert.Equal(t, "again", s.publish(), "")
		s.oldCRD = false
		time.Sleep(Recheck)
		assert.Equal(t, "after Volcano's upgrade", s.publish(), "PATCH")
		assert.Equal(t, "the pods are listed", strings.Contains(s.lastBody, "podAllocations"), true)
	})
}
