package dra

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/client-go/rest"
	drav1 "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

// shortDir is for sockets, whose paths have no room for a test's name.
func shortDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "dra") //nolint:usetesting // as above
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, os.RemoveAll(dir)) })
	return dir
}

// newDriver has an API server with one claim, or none for nil. asked returns the daemon's requests since its last call.
func newDriver(t *testing.T, object *resourcev1.ResourceClaim) (driver *Driver, asked func() string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if object == nil || !strings.HasSuffix(r.URL.Path, "/namespaces/ml/resourceclaims/train") {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(object)
	}))
	t.Cleanup(server.Close)
	api, err := client.New(&rest.Config{Host: server.URL})
	assert.OK(t, err)

	requests := make(chan string, 8)
	routes := http.NewServeMux()
	routes.HandleFunc("POST /claims", func(w http.ResponseWriter, r *http.Request) {
		var claim workload.Claim
		_ = json.NewDecoder(r.Body).Decode(&claim)
		requests <- fmt.Sprintf("prepare %s for %s;", claim.UID, claim.PodUIDs)
		_ = json.NewEncoder(w).Encode(status.Prepared{CDIDevice: "k/cpu=" + claim.UID})
	})
	routes.HandleFunc("DELETE /claims/{uid}", func(_ http.ResponseWriter, r *http.Request) {
		requests <- "free " + r.PathValue("uid") + ";"
	})

	return &Driver{Node: "node", API: api, Daemon: serveDaemon(t, routes)}, func() (all string) {
		for len(requests) > 0 {
			all += <-requests
		}
		return all
	}
}

func newKubeletDir(t *testing.T) string {
	dir := shortDir(t)
	assert.OK(t, os.MkdirAll(dir+"/plugins/dra.cpu", 0o700), os.Mkdir(dir+"/plugins_registry", 0o700))
	return dir
}

func registered(t *testing.T, kubeletDir string) []string {
	sockets, err := filepath.Glob(kubeletDir + "/plugins_registry/*")
	assert.OK(t, err)
	return sockets
}

func dial(t *testing.T, path string) *grpc.ClientConn {
	conn, err := grpc.NewClient("unix:"+path, grpc.WithTransportCredentials(insecure.NewCredentials()))
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, conn.Close()) })
	return conn
}

func TestTheKubeletFindsTheDriverAndEachClaimHasItsOwnAnswer(t *testing.T) {
	driver, asked := newDriver(t, allocated(t, gpu+","+fourCPUs, ""))
	plugin := &Plugin{Driver: driver, KubeletDir: newKubeletDir(t), Registered: func() {}}
	assert.OK(t, plugin.Start(t.Context()))
	t.Cleanup(plugin.Stop)
	registrar := registration.NewRegistrationClient(dial(t, registered(t, plugin.KubeletDir)[0]))
	info, err := registrar.GetInfo(t.Context(), &registration.InfoRequest{})
	assert.OK(t, err)
	assert.Equal(t, "the driver", info.GetName(), "dra.cpu")
	kubelet := drav1.NewDRAPluginClient(dial(t, info.GetEndpoint()))

	claims := []*drav1.Claim{{Namespace: "ml", Name: "train", Uid: "c-0"}, {Namespace: "ml", Name: "train", Uid: "c-1"}}
	prepared, err := kubelet.NodePrepareResources(t.Context(), &drav1.NodePrepareResourcesRequest{Claims: claims})
	assert.OK(t, err)
	assert.Equal(t, "the daemon's requests", asked(), "prepare c-1 for [pod];")
	answers := prepared.GetClaims()
	assert.Equal(t, "the replaced claim's error", answers["c-0"].GetError(),
		"corral cannot read claim ml/train: it has been deleted")
	assert.Equal(t, "the other's", answers["c-1"].GetError(), "")
	devices := answers["c-1"].GetDevices()
	assert.Equal(t, "its devices", len(devices), 1)
	assert.Equal(t, "the request", devices[0].GetRequestNames(), []string{"cores"})
	assert.Equal(t, "the CDI device", devices[0].GetCdiDeviceIds(), []string{"k/cpu=c-1"})

	assert.Equal(t, "the driver is awaited", driver.IsAwaited(), true)
	freed, err := kubelet.NodeUnprepareResources(t.Context(), &drav1.NodeUnprepareResourcesRequest{Claims: claims})
	assert.OK(t, err)
	assert.Equal(t, "the answers", len(freed.GetClaims()), 2)
	assert.Equal(t, "the daemon's requests", asked(), "free c-0;free c-1;")
	assert.Equal(t, "the driver is still awaited", driver.IsAwaited(), false)
}

func TestAPluginRemovesOnlyItsOwnSocketsAndThoseOfKilledAgents(t *testing.T) {
	dir := newKubeletDir(t)
	peers := dir + "/plugins_registry/dra.cpu-reg.sock"
	for _, path := range []string{dir + "/plugins_registry/corral-killed.sock", peers} {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		assert.OK(t, err)
		listener.SetUnlinkOnClose(false)
		assert.OK(t, listener.Close())
	}
	old := &Plugin{Driver: &Driver{}, KubeletDir: dir, Instance: "old"}
	next := &Plugin{Driver: &Driver{}, KubeletDir: dir, Instance: "new"}
	assert.OK(t, old.Start(t.Context()), next.Start(t.Context()))
	assert.Equal(t, "the sockets in an upgrade", len(registered(t, dir)), 3)
	old.Stop()
	next.Stop()
	assert.Equal(t, "those left", registered(t, dir), []string{peers})
}

func TestAReviewFreesOnlyAClaimThatHasEndedHere(t *testing.T) {
	type claim = resourcev1.ResourceClaim
	for name, c := range map[string]struct {
		change func(*claim)
		want   string
	}{
		"still reserved": {func(*claim) {}, ""},
		"replaced":       {func(c *claim) { c.UID = "c-2" }, "free c-1;"},
		"unreserved":     {func(c *claim) { c.Status.ReservedFor = nil }, "free c-1;"},
		"deallocated":    {func(c *claim) { c.Status.Allocation = nil }, "free c-1;"},
		"moved":          {func(c *claim) { c.Status.Allocation.Devices.Results[0].Pool = "far" }, "free c-1;"},
		"passed on":      {func(c *claim) { c.Status.ReservedFor[0].UID = "next" }, "prepare c-1 for [next];"},
	} {
		object := allocated(t, fourCPUs, "")
		c.change(object)
		driver, asked := newDriver(t, object)
		assert.OK(t, driver.Review(t.Context(), trainClaim()))
		assert.Equal(t, name, asked(), c.want)
	}
	driver, asked := newDriver(t, nil)
	assert.OK(t, driver.Review(t.Context(), trainClaim()))
	assert.Equal(t, "deleted", asked(), "free c-1;")
}

func trainClaim() *status.Claim {
	return &status.Claim{Namespace: "ml", Name: "train", UID: "c-1", PodUIDs: []string{"pod"}}
}
