// Package source speaks to sensors and to model servers. No error holds a credential, or a server's own words.
package source

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
)

const (
	maxReply     = 1 << 20
	maxRedirects = 3
)

// ErrNoAnswer is in the error of a call that got no whole reply.
var ErrNoAnswer = errors.New("no answer")

var (
	errOtherHost = errors.New("refused a redirect to another host")
	errRedirects = errors.New("too many redirects")
)

type statusError int

func (code statusError) Error() string {
	return fmt.Sprintf("status %d %s", int(code), http.StatusText(int(code)))
}

// Client makes calls, each until its context ends.
type Client struct {
	http    *http.Client
	trusted []HostPattern
	login   *login // nil for none
}

// New returns a client whose logins go only to the trusted hosts.
func New(transport http.RoundTripper, trusted []HostPattern) Client {
	return Client{http: &http.Client{Transport: transport, CheckRedirect: stayHome}, trusted: trusted}
}

// Transport trusts the system's authorities, and those in caFile if that is set.
func Transport(caFile string, insecure bool) (*http.Transport, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: insecure}
	if caFile != "" {
		authorities, err := readAuthorities(caFile)
		if err != nil {
			return nil, fmt.Errorf("caFile: %w", err)
		}
		config.RootCAs = authorities
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	transport.MaxIdleConnsPerHost = 16
	return transport, nil
}

// readAuthorities returns the system's authorities, and those in a file.
func readAuthorities(file string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	authorities, err := x509.SystemCertPool()
	if err != nil {
		authorities = x509.NewCertPool()
	}
	added := authorities.AppendCertsFromPEM(pem)
	if !added {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return authorities, nil
}

// stayHome is stricter than net/http, which passes credentials on to subdomains and other ports.
func stayHome(next *http.Request, via []*http.Request) error {
	if first := via[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
		return errOtherHost
	}
	if len(via) > maxRedirects {
		return errRedirects
	}
	return nil
}

// call sends a request with a body of JSON or none, and decodes the reply.
func call[T any](ctx context.Context, c Client, method, address string, body []byte) (T, error) {
	var value T
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return value, err
	}
	request.Header.Set("Accept", "application/json")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	send := c.send
	if c.login != nil {
		send = c.sendWithLogin
	}
	reply, err := send(request)
	if err != nil {
		return value, fmt.Errorf("%s %s: %w", method, address, err)
	}
	if err := json.Unmarshal(reply, &value); err != nil {
		return value, fmt.Errorf("the reply of %s is not the expected JSON", address)
	}
	return value, nil
}

// send returns the body of a successful reply.
func (c Client) send(request *http.Request) ([]byte, error) {
	reply, err := c.http.Do(request)
	if failure, wrapped := errors.AsType[*url.Error](err); wrapped {
		err = failure.Err // without the URL, which a redirect lets the server choose
	}
	if errors.Is(err, errOtherHost) || errors.Is(err, errRedirects) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoAnswer, err)
	}
	defer reply.Body.Close() //nolint:errcheck // it has been read
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReply+1))
	switch {
	case reply.StatusCode != http.StatusOK:
		return nil, statusError(reply.StatusCode)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrNoAnswer, err)
	case len(body) > maxReply:
		return nil, errors.New("the reply is over 1 MiB")
	}
	return body, nil
}

// ParseURL does not repeat a bad URL, which may hold a password.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("the endpoint must be an http or https URL")
	}
	if u.User != nil {
		return nil, errors.New("the endpoint must hold no credentials; use basicAuthSecret")
	}
	return u, nil
}

// Host returns the scheme, host and port of a URL, or nothing for a bad one.
func Host(text string) string {
	u, err := ParseURL(text)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + u.Host
}
