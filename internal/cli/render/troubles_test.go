package render

import (
	"errors"
	"strings"
	"testing"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestStatusWarnsOfOverfilledPoolsAndRefusedRestarts(t *testing.T) {
	gone := &status.RestartRefusal{Reason: "bad-request", Message: `unknown pool "rt"`}
	r := &status.Report{
		Mode: status.Active, Connected: true, Node: "worker-7",
		Pools: []status.Pool{
			{Name: "shared", Type: config.Shared, CPUs: bitset.Of(0), RequestedMilliCPU: 1750, ExcessMilliCPU: 750},
			{Name: "exclusive", Type: config.Exclusive, Disabled: true},
		},
		Containers: []status.Container{
			{Namespace: "shop", Pod: "db", Name: "app", RestartRefusal: gone},
			{Namespace: "shop", Pod: "late", Name: "app", RestartRefusal: gone, Waiting: gone.Message},
		},
	}
	var page strings.Builder
	assert.OK(t, Report(&page, r, Style{}))
	assert.OK(t, Explain(&page, Explanation{Containers: r.Containers[:1]}, Style{}))
	text := strings.Join(strings.Fields(page.String()), " ")
	assert.Mentions(t, errors.New(text), "Node worker-7", "disabled",
		`pool "shared" is overfilled: requests exceed its 1 CPU by 0.75`,
		`A restart would refuse - shop/db/app: unknown pool "rt" Warnings`,
		`Restart would be refused: unknown pool "rt"`)
}

func TestAPlanGivesEachWarningOnce(t *testing.T) {
	r := &status.Report{Mode: status.Plan, Warnings: []string{"shop/db: a bad label"}}
	for _, name := range []string{"a", "b", "c"} {
		warnings := []string{"a bad label", "no burst"}
		r.Containers = append(r.Containers, status.Container{Namespace: "shop", Pod: "db", Name: name, Warnings: warnings})
	}
	var page strings.Builder
	assert.OK(t, Report(&page, r, Style{}))
	_, warnings, _ := strings.Cut(strings.Join(strings.Fields(page.String()), " "), "Warnings ")
	assert.Equal(t, "the warnings", warnings, "- shop/db: a bad label - shop/db/a and 2 more: no burst")
}

func TestStatusTellsOfAnOfferThatNoAgentAdvertises(t *testing.T) {
	text := offered(&status.Colocation{Offer: &status.Offer{}, Unadvertised: true})
	assert.Mentions(t, errors.New(text), "nothing", "colocation.enabled")
}
