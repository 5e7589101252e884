package scrape

import "net/http"

// mostScrapes bounds those under way, since anyone may reach the port.
const mostScrapes = 4

// Handler serves what fill adds to a new page, and the metrics of this process.
// It does not compress: a compressor would hold more memory than a whole node's state.
func Handler(fill func(Page)) http.Handler {
	underWay := make(chan struct{}, mostScrapes)
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		select {
		case underWay <- struct{}{}:
			defer func() { <-underWay }()
		default:
			http.Error(w, "too many scrapes at once; try again later", http.StatusServiceUnavailable)
			return
		}
		page := Page{}
		fill(page)
		page.process()
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_ = page.write(w) // fails only if the client has gone
	})
}
