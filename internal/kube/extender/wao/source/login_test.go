package source

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

// inMemory answers for any host, without a network.
type inMemory http.HandlerFunc

func (serve inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	serve(reply, r)
	return reply.Result(), nil
}

const prediction = `{"outputs": [{"data": [1]}]}`

func TestLoginGoesOnlyToListedHosts(t *testing.T) {
	for _, c := range []struct {
		listed, url string
		sent        bool
	}{
		{"bmc.example", "https://bmc.example", true},
		{" HTTPS://BMC.example/ ", "https://bmc.EXAMPLE:8443", true},
		{"bmc.example", "http://bmc.example", false},
		{"bmc.example", "https://a.bmc.example", false},
		{"bmc.example", "https://bmc.example.other.example", false},
		{"http://bmc.example", "http://bmc.example", true},
		{"http://bmc.example", "https://bmc.example", true},
		{"bmc.example:443", "https://bmc.example", true},
		{"bmc.example:443", "https://bmc.example:8443", false},
		{"*.bmc.example", "https://a.b.bmc.example", true},
		{"*.bmc.example", "https://abmc.example", false},
		{"*.bmc.example", "https://bmc.example", false},
		{"idrac.example", "https://\u0130drac.example", false},
		{"192.0.2.0/24", "https://192.0.2.7", true},
		{"192.0.2.0/24", "http://192.0.2.7", false},
		{"http://192.0.2.0/24", "http://192.0.2.7", true},
		{"192.0.2.0/24", "https://198.51.100.7", false},
		{"192.0.2.0/24", "https://192.0.2.7.example", false},
		{"2001:db8::1", "https://[2001:db8:0::1]", true},
		{"[2001:db8::1]:8443", "https://[2001:db8::1]", false},
	} {
		called := false
		server := inMemory(func(w http.ResponseWriter, r *http.Request) {
			called = true
			replying(prediction)(w, r)
		})
		_, err := trusting(t, server, c.listed).As("admin", "hunter2").Infer(t.Context(), c.url, nil)
		assert.Equal(t, c.listed+" lets a call go to "+c.url, called, c.sent)
		assert.Equal(t, "it is refused as unlisted", errors.Is(err, errUnlisted), !c.sent)
	}
}

func TestBadHostPatterns(t *testing.T) {
	for _, text := range []string{"", "*", "a.*", "ftp://a.example", "a.example/path", "me:pw@a.example", "a.example:"} {
		_, err := ParseHostPattern(text)
		assert.Mentions(t, err, "write a host")
	}
}

func TestLoginIsNotRedirectedAway(t *testing.T) {
	for _, target := range []string{"http://bmc.example/", "https://a.bmc.example/", "https://bmc.example:8443/"} {
		calls := 0
		server := inMemory(func(w http.ResponseWriter, r *http.Request) {
			calls++
			http.Redirect(w, r, target, http.StatusTemporaryRedirect)
		})
		_, err := trusting(t, server, "bmc.example").As("admin", "hunter2").Infer(t.Context(), "https://bmc.example", nil)
		assert.Mentions(t, err, "another host")
		assert.Equal(t, "calls", calls, 1)
	}
}

func TestEachHostRefusesALoginOnce(t *testing.T) {
	var refusals atomic.Int32
	server := inMemory(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Host == "locked.example" {
			refusals.Add(1)
			w.WriteHeader(http.StatusUnauthorized)
		}
		replying(prediction)(w, r)
	})
	web := trusting(t, server, "*.example").As("admin", "hunter2")
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			_, err := web.Infer(t.Context(), "https://locked.example", nil)
			assert.Equal(t, "refused", errors.Is(err, ErrRefused), true)
		})
	}
	callers.Wait()
	assert.Equal(t, "refusals", refusals.Load(), 1)
	_, err := web.Infer(t.Context(), "https://open.example", nil)
	assert.OK(t, err)
}
