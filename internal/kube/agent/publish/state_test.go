package publish

import (
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestANodeThatStandsBackKeepsOnlyItsState(t *testing.T) {
	withFakeServer(t, func(t *testing.T, s *fakeServer) {
		s.publisher.State = true
		assert.Equal(t, "at first", s.publish(), "PATCH PATCH")
		s.node.Report.Mode = status.StandingBack
		s.node.Report.StandingBack = "the policy is static"
		assert.Equal(t, "once it stands back", s.publish(), "PATCH DELETE")
		assert.Equal(t, "the state says why", strings.Contains(s.lastBody, "the policy is static"), true)
		assert.Equal(t, "again", s.publish(), "")
		s.node.Report.Mode = status.Active
		assert.Equal(t, "once it places again", s.publish(), "PATCH PATCH")
	})
}
