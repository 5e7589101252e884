package daemon

import (
	"context"
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

// Between its last reply and its end, a copy holds the lock and answers no request.
func TestRequestWaitsForAnEndingCopyWithAnotherStateFolder(t *testing.T) {
	options := exampleHost(t)
	old, err := openDaemon(t, options)
	assert.OK(t, err)
	options.StateDir = t.TempDir()
	successor, err := openDaemon(t, options)
	assert.OK(t, err)
	successor.ending = func() bool { return false }
	request, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	successor.beforeRequest(request)
	assert.Equal(t, "acts beside a copy that goes on", successor.holdsLock(), false)

	stopped, stop := context.WithCancel(t.Context())
	stop()
	assert.OK(t, old.stayConnected(stopped))
	assert.Equal(t, "the lock, while the old copy may still write", successor.lock.try() == nil, false)

	time.AfterFunc(50*time.Millisecond, func() {
		old.mu.Lock()
		defer old.mu.Unlock()
		old.lock.release()
	})
	successor.beforeRequest(request)
	assert.Equal(t, "acts for the request", successor.holdsLock(), true)
}
