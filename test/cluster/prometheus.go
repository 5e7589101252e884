package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
)

const prometheusAddress = "127.0.0.1:9090" // in the lab's network

// Prometheus is a server in the cluster's network. Only one runs at a time.
type Prometheus struct {
	cluster *Cluster
	client  *http.Client
}

// Sample is the present value of one series.
type Sample struct {
	Labels map[string]string
	Value  string // as Prometheus prints it, such as "0.5" or "NaN"
}

func (c *Cluster) prometheusProgram() string {
	return filepath.Join(c.ToolDir, "prometheus", "usr", "bin", "prometheus")
}

// CheckPrometheus fails if this machine lacks the server.
func (c *Cluster) CheckPrometheus() error {
	if _, err := os.Stat(c.prometheusProgram()); err != nil {
		return fmt.Errorf("run .ci/fetch-tools: %w", err)
	}
	return nil
}

// StartPrometheus returns once a server with that configuration, and no data yet, answers queries.
func (c *Cluster) StartPrometheus(ctx context.Context, config string) (*Prometheus, error) {
	file, err := c.Save(config)
	if err != nil {
		return nil, err
	}
	// /var/lib is in memory, and ends with the lab.
	server, err := c.Launch("prometheus", c.prometheusProgram(), "--config.file="+file,
		"--web.listen-address="+prometheusAddress, "--storage.tsdb.path=/var/lib/prometheus-"+rand.Text())
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{DialContext: c.Dial}
	p := &Prometheus{cluster: c, client: &http.Client{Transport: transport, Timeout: c.Timeout}}
	err = c.WaitFor(ctx, server, func(ctx context.Context) error {
		_, err := p.Query(ctx, "up")
		return err
	})
	if err != nil {
		return nil, errors.Join(err, p.Stop(ctx))
	}
	return p, nil
}

// Stop ends the server.
func (p *Prometheus) Stop(ctx context.Context) error {
	p.client.CloseIdleConnections()
	return p.cluster.End(ctx, "prometheus", syscall.SIGKILL)
}

// Query evaluates an expression now.
func (p *Prometheus) Query(ctx context.Context, expression string) ([]Sample, error) {
	address := "http://" + prometheusAddress + "/api/v1/query?query=" + url.QueryEscape(expression)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	var reply struct {
		Error string
		Data  struct {
			Result []struct {
				Metric map[string]string
				Value  [2]any // a time and a number
			}
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return nil, fmt.Errorf("%s: %s: %w", expression, response.Status, err)
	}
	if reply.Error != "" {
		return nil, fmt.Errorf("%s: %s", expression, reply.Error)
	}
	var samples []Sample
	for _, result := range reply.Data.Result {
		samples = append(samples, Sample{Labels: result.Metric, Value: fmt.Sprint(result.Value[1])})
	}
	return samples, nil
}
