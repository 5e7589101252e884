package source

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// ErrRefused is in the error of a call whose host has refused the login, now or earlier.
var ErrRefused = errors.New("the host has refused the login, which is not tried again until its Secret changes")

var errUnlisted = errors.New("no login is sent")

// A login is credentials, and what each host has made of them.
type login struct {
	username, password string

	mu     sync.Mutex
	trials map[string]*trial // by host and port
}

// A trial is a login at one host. BMCs lock an account after a few refusals, so it stops at the first.
type trial struct {
	turn              chan struct{} // calls go one at a time until the login is accepted
	accepted, refused atomic.Bool
}

// As returns a client that uses basic authentication. It and its copies never repeat a login that a host has refused.
func (c Client) As(username, password string) Client {
	c.login = &login{username: username, password: password, trials: map[string]*trial{}}
	return c
}

func (l *login) at(u *url.URL) *trial {
	host := net.JoinHostPort(strings.ToLower(u.Hostname()), portOf(u))
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.trials[host] == nil {
		l.trials[host] = &trial{turn: make(chan struct{}, 1)}
	}
	return l.trials[host]
}

// sendWithLogin is the only function that puts credentials in a request.
func (c Client) sendWithLogin(request *http.Request) ([]byte, error) {
	u := request.URL
	if !slices.ContainsFunc(c.trusted, func(p HostPattern) bool { return p.matches(u) }) {
		return nil, fmt.Errorf("%w, because credentialHosts does not list %s://%s", errUnlisted, u.Scheme, u.Host)
	}
	t := c.login.at(u)
	if !t.accepted.Load() {
		select {
		case t.turn <- struct{}{}:
			defer func() { <-t.turn }()
		case <-request.Context().Done():
			return nil, fmt.Errorf("%w: %w", ErrNoAnswer, request.Context().Err())
		}
	}
	if t.refused.Load() {
		return nil, ErrRefused
	}
	request.SetBasicAuth(c.login.username, c.login.password)
	reply, err := c.send(request)
	if errors.Is(err, statusError(http.StatusUnauthorized)) {
		t.refused.Store(true)
		return nil, fmt.Errorf("%w: %w", err, ErrRefused)
	}
	if err == nil {
		t.accepted.Store(true)
	}
	return reply, err
}
