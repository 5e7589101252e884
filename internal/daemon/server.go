package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/corral-nri/corral/internal/status"
)

// clientTimeout bounds a client that stops reading or writing. It holds no lock meanwhile.
const clientTimeout = 30 * time.Second

func (d *daemon) serveStatus(ctx context.Context, background *sync.WaitGroup) error {
	listener, err := status.Listen(ctx, d.StateDir)
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(d.report()) // fails only if the client has gone
	})
	routes.HandleFunc("POST /release", d.handleRelease)
	serve(ctx, background, listener, routes)
	return nil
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
		if mode := d.mode(); mode == status.Standby || mode == status.Released {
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
