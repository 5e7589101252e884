package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/topology"
)

const (
	// clientTimeout bounds a client that stops reading or writing. It holds no lock meanwhile.
	clientTimeout = 30 * time.Second
	longestWait   = 25 * time.Second
	// settleTime keeps a watcher's report from competing with the start that woke it.
	settleTime  = 200 * time.Millisecond
	largestBody = 4 << 20 // a ConfigMap's 1 MiB, escaped
)

func (d *daemon) serveStatus(ctx context.Context, background *sync.WaitGroup) error {
	listener, err := status.Listen(ctx, d.StateDir)
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /status", d.handleStatus)
	routes.HandleFunc("GET /devices", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(topology.DeviceNodes(d.HostRoot)) // fails only if the client has gone
	})
	routes.HandleFunc("PUT /pools", takeJSON(func(files *status.PoolFiles) error {
		if d.Config != "" {
			return errors.New("this corral reads its pools from --config; remove that flag, or the agent's --pools")
		}
		d.layouts.offer(files)
		return nil
	}))
	routes.HandleFunc("PUT /facts", takeJSON(func(facts *status.Facts) error {
		maps.DeleteFunc(facts.Pods, func(_ string, pod *status.PodFacts) bool { return pod == nil })
		d.controller.SetFacts(facts)
		return nil
	}))
	routes.HandleFunc("POST /release", d.handleRelease)
	serve(ctx, background, listener, routes)
	return nil
}

func (d *daemon) handleStatus(w http.ResponseWriter, r *http.Request) {
	if after, _ := strconv.ParseUint(r.FormValue("after"), 10, 64); after != 0 {
		ctx, cancel := context.WithTimeout(r.Context(), longestWait)
		defer cancel()
		d.controller.Revision.Await(ctx, after)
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
		} else if err := take(value); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		}
	}
}

// serveMetrics has nothing that changes anything, since anyone may reach its port.
func (d *daemon) serveMetrics(ctx context.Context, background *sync.WaitGroup) error {
	if d.Listen == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", d.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", d.metrics.Handler())
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		d.controller.Connected() // hangs, and so fails the probe, if hooks would
		fmt.Fprintln(w, "ok")
	})
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if mode := d.mode(); mode != status.Active && mode != status.DryRun {
			http.Error(w, string(mode), http.StatusServiceUnavailable)
		} else if !d.controller.Connected() {
			http.Error(w, "not connected to the runtime", http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
	serve(ctx, background, listener, routes)
	return nil
}

func serve(ctx context.Context, background *sync.WaitGroup, listener net.Listener, routes http.Handler) {
	server := &http.Server{Handler: routes, ReadTimeout: clientTimeout, WriteTimeout: clientTimeout, MaxHeaderBytes: 16 << 10}
	background.Go(func() { _ = server.Serve(listener) }) // ends only when closed below
	background.Go(func() {
		<-ctx.Done()
		_ = server.Close() // the process is ending
	})
}
