"""The DAG shares these names with the commands that drive it, which do not import Airflow."""

# These tell the DAG that its build is already open, where, and how many tests it runs at a time.
BUILD_VARIABLE = "_TFJOB_HARNESS_BUILD"
PARALLEL_VARIABLE = "_TFJOB_HARNESS_PARALLEL"
# Under these XCom keys, `plan` says where the build is, and `finish` how it ended.
BUILD_XCOM = "build"
REPORT_XCOM = "report"
# This is the report in brief, which stays in the database when an XCom backend moves large values out of it.
VERDICT_XCOM = "verdict"
# These are the lines of Markdown for the note of a failed run.
NOTE_XCOM = "tfjob-harness-note"
# The plugin stores this on a task when someone marks it, and on `plan` when someone marks the run.
MARK_XCOM = "tfjob-harness-mark"
# A cleared task stores this if it only repeated its result.
NOT_RUN_AGAIN_XCOM = "tfjob-harness-not-run-again"
# Every DAG has the first tag. A cell of a matrix also has the second, followed by the matrix's name.
TAG = "tfjob-harness"
MATRIX_TAG = "matrix:"
# Under this keyword, the schema of the param `results` tells the API server where the job publishes.
LOCATION_KEYWORD = "x-location"
# Under this key, `finish` gives the id of a build whose failures call for a bisect.
BISECT_XCOM = "bisect"
# This tells the keeper to run a triggerer too.
TRIGGERER_VARIABLE = "_TFJOB_HARNESS_TRIGGERER"
# This path answers once the API server can serve tasks.
TASK_API_HEALTH = "/execution/health"
# This tells the keeper to start one run, given as its DAG, a space and its id, and to serve nothing but its tasks.
RUN_VARIABLE = "_TFJOB_HARNESS_RUN"
# This gives tasks the folder with the step server's socket.
STEP_SERVER_VARIABLE = "_TFJOB_HARNESS_STEP_SERVER"
