package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"k8s.io/client-go/rest"
)

const mostListBytes = 64 << 20

// ListForeign reads the items of a kind whose Go types corral does not link.
func ListForeign[T any](ctx context.Context, request *rest.Request) ([]T, error) {
	body, err := request.SetHeader("Accept", "application/json").Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close() //nolint:errcheck // it has been read
	var list struct{ Items []T }
	limited := &io.LimitedReader{R: body, N: mostListBytes}
	err = json.NewDecoder(limited).Decode(&list)
	if err != nil && limited.N == 0 {
		return nil, errors.New("the list is over 64 MiB")
	}
	return list.Items, err
}
