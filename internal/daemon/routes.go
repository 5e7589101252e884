package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/topology"
)

const (
	longestWait = 25 * time.Second
	// settleTime keeps a watcher's report from competing with the start that woke it.
	settleTime  = 200 * time.Millisecond
	largestBody = 4 << 20 // a ConfigMap's 1 MiB, escaped
)

func (d *daemon) socketRoutes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /status", d.handleStatus)
	routes.HandleFunc("GET /devices", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(topology.DeviceNodes(d.HostRoot)) // fails only if the client has gone
	})
	routes.HandleFunc("GET /doctor", d.handleDoctor)
	routes.HandleFunc("PUT /pools", takeJSON(func(files *status.PoolFiles) error {
		if d.Config != "" {
			return errors.New("this corral reads its pools from --config; remove that flag, or the agent's --pools")
		}
		d.layouts.setFromAgent(files)
		return nil
	}))
	routes.HandleFunc("PUT /facts", takeJSON(func(facts *workload.Facts) error {
		maps.DeleteFunc(facts.Pods, func(_ string, pod *workload.PodFacts) bool { return pod == nil })
		d.setFacts(facts)
		return nil
	}))
	routes.HandleFunc("POST /claims", d.handlePrepare)
	routes.HandleFunc("DELETE /claims/{uid}", d.handleUnprepare)
	routes.HandleFunc("POST /release", d.handleRelease)
	routes.HandleFunc("POST /handover", d.handleHandover)
	routes.HandleFunc("GET /acting", d.handleActing)
	return routes
}

func (d *daemon) handleStatus(w http.ResponseWriter, r *http.Request) {
	after, _ := strconv.ParseUint(r.FormValue("after"), 10, 64) // without a revision, there is no wait
	if after != 0 {
		ctx, cancel := context.WithTimeout(r.Context(), longestWait)
		defer cancel()
		d.term.Load().controller.Revision.Await(ctx, after)
		time.Sleep(settleTime)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(d.report()) // fails only if the client has gone
}

func takeJSON[T any](take func(*T) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value := new(T)
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, largestBody)).Decode(value); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if err := take(value); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		}
	}
}

// portRoutes has nothing that changes anything, since anyone may reach the port.
func (d *daemon) portRoutes() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", d.metrics.Handler())
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		// This takes the locks that hooks take, so it hangs, and fails the probe, if they would.
		d.mu.Lock()
		d.term.Load().controller.Connected()
		d.mu.Unlock()
		fmt.Fprintln(w, "ok")
	})
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := d.readiness(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
		if d.lacksSocket() {
			fmt.Fprintln(w, "warning: there is no status socket; the log says why")
		}
	})
	return routes
}

func (d *daemon) lacksSocket() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.socketFault != nil
}

// readiness counts a copy that stands by as ready if it could step in at the next request. Kubernetes deletes
// the pod that acts only once the other is ready: the new one in an upgrade, the old one in a rollback.
func (d *daemon) readiness() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.term.Load()
	unattached := t.decides() && !t.controller.Connected()
	switch {
	case !d.needsRuntime():
		return errors.New(string(t.mode))
	case d.connection.Load() == nil || unattached:
		return errors.New("not connected to the runtime")
	default:
		return nil
	}
}
