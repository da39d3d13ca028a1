! Every annotation of the Fortran module.
program api
  use, intrinsic :: iso_c_binding, only: c_null_char
  use, intrinsic :: iso_fortran_env, only: int8, int64, real64
  use rangemark
  implicit none
  character(len=20) :: padded = "request"
  type(rangemark_task) :: job
  type(rangemark_link) :: link

  call rangemark_push(padded)
  call rangemark_push("query", "rows ", 3, "table", padded, "cached", .true., domain="db  ", file="api.F90", line=__LINE__)
  call rangemark_mark("hit"//c_null_char, "small", -1_int8, "large", 2_int64**40, "share", 0.5)
  call rangemark_pop()
  call rangemark_task_begin(job, "job"//"s", "weight", 0.1_real64)
  link = rangemark_take_link()
  !$omp parallel num_threads(2)
  call rangemark_push_link(link)
  call rangemark_push("linked")
  call rangemark_pop()
  call rangemark_pop()
  !$omp end parallel
  call rangemark_push_task(job)
  call rangemark_pop()
  call rangemark_task_end(job)
  call rangemark_counter("depth", 7)
  call rangemark_counter("load", 0.25_real64, domain="db")
  call rangemark_mark("   ")
  call rangemark_pause()
  call rangemark_mark("left out")
  print "(l1)", rangemark_enabled()
  call rangemark_resume()
  print "(l1)", rangemark_enabled()
  call rangemark_pop()

  if (command_argument_count() > 0) then
    call rangemark_pop()
    call rangemark_task_end(job)
    call rangemark_mark("complex", "z", (1.0, 2.0))
    call rangemark_counter("text", "seven")
    call rangemark_snapshot("asked for ")
  end if
end program api
