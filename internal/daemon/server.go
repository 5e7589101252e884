package daemon

import (
	"context"
	"encoding/json"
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
