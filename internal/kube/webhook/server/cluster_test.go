package server

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestLastGoodPoolsStay(t *testing.T) {
	c := &cluster{}
	c.files.Store(new([]*config.Config))
	read := func(file string) { c.readPools(nil, &corev1.ConfigMap{Data: map[string]string{"pools.yaml": file}}) }
	read("pols: {}")
	assert.Equal(t, "the files, before a good one", len(*c.files.Load()), 0)

	read("pools: {rt: {type: exclusive}}")
	assert.Equal(t, "valid", c.poolsValid.Load(), true)
	for _, bad := range []string{"pols: {}", ""} {
		read(bad)
		assert.Equal(t, bad+": valid", c.poolsValid.Load(), false)
		assert.Equal(t, bad+": rt stays", (*c.files.Load())[0].Pool("rt") != nil, true)
	}
}

func TestPoolIsLimitedUntilItsLastQuotaGoes(t *testing.T) {
	quota := &corev1.ResourceQuota{}
	quota.Namespace = "a"
	quota.Spec.Hard = corev1.ResourceList{"requests.corral.nri.io/rt": {}}
	q := &quotas{counts: map[string]map[string]int{}}
	q.count(quota, 1)
	q.count(quota, 1)
	q.count(quota, -1)
	assert.Equal(t, "with one left", q.resources("a"), []string{"corral.nri.io/rt"})
	assert.Equal(t, "in another namespace", q.resources("b"), nil)
	q.count(quota, -1)
	assert.Equal(t, "with none", q.resources("a"), nil)
}
