package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/config"
)

// ReviewPools adds the route that keeps a bad pool file out of the pools' ConfigMap.
func (r *Routes) ReviewPools() { r.Handle("POST /pools", r.serve("pools", reviewPools)) }

func reviewPools(_ context.Context, request *question) (*response, error) {
	var before, after corev1.ConfigMap
	err := json.Unmarshal(request.Object.Raw, &after)
	isUpdate := request.OldObject.Raw != nil
	if isUpdate {
		err = errors.Join(err, json.Unmarshal(request.OldObject.Raw, &before))
	}
	if err != nil {
		return nil, fmt.Errorf("the ConfigMap: %w", err)
	}
	answer := &response{UID: request.UID, Allowed: true}
	if isUpdate && maps.Equal(before.Data, after.Data) {
		return answer, nil // a bad one can still be labelled or deleted
	}
	answer.Warnings, err = CheckPools(after.Data)
	if err != nil {
		answer.Allowed = false
		answer.Result = failure(http.StatusBadRequest, metav1.StatusReasonBadRequest, err)
	}
	return answer, nil
}

// CheckPools returns an error for a ConfigMap's data that the nodes would pass over.
func CheckPools(data map[string]string) (warnings []string, err error) {
	files, problems := config.ParseData(data)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	for _, file := range files {
		if file.Empty {
			return nil, fmt.Errorf(`%s: the pool file is empty; for the defaults, write "pools: {}"`, file.File.Name)
		}
	}
	for _, problem := range problems {
		warnings = append(warnings, problem.String())
	}
	return warnings, nil
}
