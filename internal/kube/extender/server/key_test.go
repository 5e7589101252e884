package server

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestOnlyTheHolderOfTheKeyIsServed(t *testing.T) {
	own := filepath.Join(t.TempDir(), "key.pem")
	foreign := filepath.Join(t.TempDir(), "key.pem")
	_, err := mutualTLS(foreign)
	assert.OK(t, err)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS, err = mutualTLS(own)
	assert.OK(t, err)
	server.StartTLS()
	defer server.Close()

	for key, want := range map[string]bool{own: true, foreign: false, "": false} {
		// kube-scheduler builds its client from the same fields.
		files := rest.TLSClientConfig{ServerName: keyName, CAFile: own, CertFile: key, KeyFile: key}
		caller, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: files})
		assert.OK(t, err)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/bind", nil)
		assert.OK(t, err)
		response, err := caller.Do(request)
		if err == nil {
			assert.OK(t, response.Body.Close())
		}
		assert.Equal(t, "served with the key "+key, err == nil, want)
	}
}

// The scheduler reads the file only as it starts.
func TestARestartKeepsTheKey(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key.pem")
	first, err := mutualTLS(file)
	assert.OK(t, err)
	second, err := mutualTLS(file)
	assert.OK(t, err)
	assert.Equal(t, "the certificate", second.Certificates[0].Certificate, first.Certificates[0].Certificate)
	info, err := os.Stat(file)
	assert.OK(t, err)
	assert.Equal(t, "the file's mode", info.Mode().Perm(), 0o600)
}

func TestABadKeyFileIsExplained(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key.pem")
	assert.OK(t, os.WriteFile(file, []byte("no key"), 0o600))
	_, err := mutualTLS(file)
	assert.Mentions(t, err, file, "remove the file")
	_, err = mutualTLS(filepath.Join(t.TempDir(), "missing", "key.pem"))
	assert.Mentions(t, err, "missing", "volume")
}
