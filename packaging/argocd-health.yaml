# Health checks for Argo CD. Merge them into its ConfigMap:
#   kubectl patch configmap argocd-cm --namespace argocd --patch-file argocd-health.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.nodesmith.io_HostConfig: &check |
    local status = obj.status or {}
    if status.observedGeneration ~= nil and status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "nodesmith has yet to see it"}
    end
    local suspended = {WaitingForWindow = true, WaitingForApproval = true, Paused = true, Held = true}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.status == "True" and condition.type == "Stalled" then
        return {status = "Degraded", message = condition.message}
      elseif condition.status == "True" and condition.type == "Reconciling" then
        return {status = suspended[condition.reason] and "Suspended" or "Progressing", message = condition.message}
      end
    end
    return {status = "Healthy"}
  resource.customizations.health.nodesmith.io_NodeConfig: *check
  resource.customizations.health.nodesmith.io_NodeTuning: *check
  resource.customizations.health.nodesmith.io_PerformanceProfile: *check
  resource.customizations.health.nodesmith.io_RolloutPolicy: *check
  # Leave these three out on OpenShift, where they are not nodesmith's.
  resource.customizations.health.machineconfiguration.openshift.io_KubeletConfig: *check
  resource.customizations.health.machineconfiguration.openshift.io_MachineConfig: *check
  resource.customizations.health.machineconfiguration.openshift.io_MachineConfigPool: *check
