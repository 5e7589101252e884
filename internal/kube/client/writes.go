package client

import (
	"net/http"
	"sync/atomic"
)

// Writes counts a client's requests to change something. One fails unless it is done, or turns out to be needless.
type Writes struct{ OK, Failed uint64 }

// Writes returns the counts so far.
func (c *Client) Writes() Writes {
	return Writes{OK: c.writes.ok.Load(), Failed: c.writes.failed.Load()}
}

type writeCounter struct {
	next       http.RoundTripper
	ok, failed atomic.Uint64
}

func (c *writeCounter) wrap(next http.RoundTripper) http.RoundTripper {
	c.next = next
	return c
}

func (c *writeCounter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	switch {
	case request.Method == http.MethodGet:
	case err == nil && isSettled(request.Method, response.StatusCode):
		c.ok.Add(1)
	default:
		c.failed.Add(1)
	}
	return response, err
}

// isSettled allows for an object that has gone, or that exists already, as an event does after a restart.
func isSettled(method string, code int) bool {
	exists := method == http.MethodPost && code == http.StatusConflict
	return code < http.StatusBadRequest || code == http.StatusNotFound || exists
}
