package cli

import (
	"testing"

	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestExplainFindsAClaimByItsNameOrItsContainers(t *testing.T) {
	user := status.Name{Namespace: "shop", Pod: "cart", Name: "app"}
	report := &status.Report{Claims: []status.Claim{
		{Namespace: "shop", Name: "cores", Containers: []status.Name{user}},
		{Namespace: "shop", Name: "unused"},
	}}
	for _, query := range []string{"cores", "shop/cores", "cart", "shop/cart/app"} {
		found, err := explain(report, query)
		assert.OK(t, err)
		assert.Equal(t, query, found.Claims, report.Claims[:1])
	}
	_, err := explain(report, "bank/cores")
	assert.Mentions(t, err, `matches "bank/cores"`)
}
