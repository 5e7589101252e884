package kubectl

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/kube/summary"
)

// rooms is the result of `nodes`.
type rooms struct {
	Nodes []nodeRoom `json:"nodes"`
}

type nodeRoom struct {
	Name  string        `json:"name"`
	State summary.State `json:"state"`
	Pools []poolRoom    `json:"pools"`

	PoolError string `json:"poolError,omitempty"` // why the newest pool file is not in force
}

// A poolRoom counts the CPUs of an exclusive pool.
type poolRoom struct {
	Name    string `json:"name"`
	Held    int    `json:"held"`
	Free    int    `json:"free"`    // the most that one container could get
	OneNUMA int    `json:"oneNUMA"` // likewise, on one NUMA node
}

func nodesCommand(o *options) *cobra.Command {
	return &cobra.Command{
		Use:   "nodes",
		Short: "List the nodes, with the room in each exclusive pool",
		Args:  arguments(0, "no argument"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			api, err := o.connect()
			if err != nil {
				return err
			}
			nodes, err := readNodes(cmd.Context(), api, "")
			if err != nil {
				return err
			}
			return show(cmd, o, roomsOf(nodes), drawRooms)
		},
	}
}

func roomsOf(nodes []*node) rooms {
	all := rooms{Nodes: make([]nodeRoom, 0, len(nodes))}
	for _, n := range nodes {
		room := nodeRoom{Name: n.Name, State: n.State, Pools: []poolRoom{}, PoolError: n.PoolError}
		for _, p := range n.Pools {
			if p.Type == config.Exclusive {
				pool := poolRoom{Name: p.Name, Held: p.Held, Free: p.Largest, OneNUMA: p.LargestOneNode}
				room.Pools = append(room.Pools, pool)
			}
		}
		all.Nodes = append(all.Nodes, room)
	}
	return all
}

// drawRooms never wraps a row, so that grep and sort work on it as on kubectl's own tables.
func drawRooms(w io.Writer, all rooms, _ render.Style) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NODE\tSTATE\tPOOL\tHELD\tFREE\tONE-NUMA")
	for _, n := range all.Nodes {
		state := string(n.State)
		if n.PoolError != "" {
			state += ",pool-file-rejected"
		}
		if len(n.Pools) == 0 {
			fmt.Fprintf(table, "%s\t%s\t-\t-\t-\t-\n", n.Name, state)
		}
		for _, p := range n.Pools {
			fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%d\n", n.Name, state, p.Name, p.Held, p.Free, p.OneNUMA)
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(w, render.Printable(text.String()))
	return err
}
