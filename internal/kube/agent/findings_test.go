package agent

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/status/socket"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestTheNodeIsExaminedOnlyWhenTheFindingsMayBeOld(t *testing.T) {
	daemon := socket.Client{StateDir: t.TempDir()}
	listener, err := socket.Listen(t.Context(), daemon.StateDir)
	assert.OK(t, err)
	var examinations atomic.Int64
	answer := func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `[{"message": "%d"}]`, examinations.Add(1))
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(answer)}}
	server.Start()
	defer server.Close()

	var e examiner
	report := &status.Report{Mode: status.Active}
	latest := func() string {
		e.refresh(t.Context(), daemon, report)
		return e.findings[0].Message
	}
	assert.Equal(t, "at first", latest(), "1")
	report.Revision++
	assert.Equal(t, "after a container's start", latest(), "1")
	report.Config.Rejections++
	assert.Equal(t, "after a bad pool file", latest(), "2")
	e.due = time.Time{}
	assert.Equal(t, "when it is due", latest(), "3")

	server.Close()
	e.due = time.Time{}
	e.refresh(t.Context(), daemon, report)
	assert.Equal(t, "the findings without an answer", len(e.findings), 0)
}
